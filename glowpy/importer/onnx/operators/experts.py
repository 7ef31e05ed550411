"""Mixtures of experts. A token is multiplied only by the experts that it is routed to."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import repeated, take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import refuse, require_shape, shape_of_rank
from glowpy.importer.decompositions.packed_rows import unpacked_codes
from glowpy.importer.decompositions.positions import look_up, positions
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.matrix import mat_mul
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

_ACTIVATIONS = ("gelu", "identity", "relu", "silu", "swiglu")


@dataclass(frozen=True)
class _Projection:
    """One layer of every expert. All but the bias are `[experts, outputs, inputs or blocks]`."""

    weights: Value
    bias: Value | None
    scales: Value | None = None
    offsets: Value | None = None
    block_size: int = 1

    def __call__(self, g: OnnxBuilder, rows: Value, experts: Value) -> Value:
        by_expert = shape_of_rank(self.weights, 3)[:2]
        weights = g.transpose(self.weights, shuffle=(0, 2, 1))
        scales, offsets = (
            x and g.transpose(g.cast(x, ElemKind.FLOAT32), shuffle=(0, 2, 1))
            for x in (self.scales, self.offsets)
        )
        y = g.gather_mat_mul(rows, weights, experts, scales, offsets, block_size=self.block_size)
        if self.bias is None:
            return y
        require_shape(g, self.bias, by_expert)
        return g.element_add(y, g.cast(g.gather(self.bias, experts), ElemKind.FLOAT32))


@dataclass(frozen=True)
class _Activation:
    name: str
    alpha: float
    beta: float
    fusion: int
    limit: float

    def __call__(self, g: OnnxBuilder, first: Value, third: Value | None) -> Value:
        """The activation of the first layer's results, gated by the third's if there is one."""
        if self.fusion not in (0, 1, 2) or (self.fusion and (third or self.name != "swiglu")):
            raise GlowError(
                f"swiglu_fusion={self.fusion} must be 0, or 1 or 2 for a swiglu without fc3"
            )
        if self.name == "swiglu":
            return self._swiglu(g, *((first, third) if third else self._halves(g, first)))
        if self.name == "silu":
            first = g.element_mul(first, g.sigmoid(first))
        elif self.name != "identity":
            first = g.relu(first) if self.name == "relu" else g.gelu(first, approximate=True)
        return g.element_mul(first, third) if third else first

    def _halves(self, g: OnnxBuilder, x: Value) -> tuple[Value, Value]:
        """Split the two halves. Files from before `swiglu_fusion` interleave them."""
        half = x.type.shape[1] // 2
        require_shape(g, x, (x.type.shape[0], 2 * half), "a gate and a value for each unit")
        second, step = (half, 1) if self.fusion == 2 else (1, 2)
        return take(g, x, {1: (0, half, step)}), take(g, x, {1: (second, half, step)})

    def _swiglu(self, g: OnnxBuilder, gate: Value, linear: Value) -> Value:
        opening = Term(g, g.clip(gate, min=-math.inf, max=self.limit))
        passed = Term(g, g.clip(linear, min=-self.limit, max=self.limit)) + self.beta
        return (opening * (opening * self.alpha).apply(g.sigmoid) * passed).value


@imports("GroupedMatMul", since=29)
def grouped_mat_mul(
    g: OnnxBuilder,
    x: Value,
    weights: Value,
    group_indices: Value,
    bias: Value | None = None,
    *,
    trans_b: int = 0,
) -> Value:
    (rows, depth), (_, choices) = shape_of_rank(x, 2), shape_of_rank(group_indices, 2)
    count, *_ = shape_of_rank(weights, 3)
    require_shape(g, group_indices, (rows, choices))
    # Looking a group up among all groups checks its range.
    checked = look_up(g, positions(g, count, axes_after=1), group_indices)
    groups, copies = g.reshape(checked, [rows * choices]), repeated(g, x, 0, choices)
    weights = g.transpose(weights, shuffle=(0, 2, 1)) if trans_b else weights
    if x.type.kind.is_float and x.type.kind.bits <= 32:
        y = g.gather_mat_mul(g.cast(copies, ElemKind.FLOAT32), weights, groups)
    else:
        y = mat_mul(g, g.reshape(copies, (rows * choices, 1, depth)), g.gather(weights, groups))
    y = g.cast(g.reshape(y, (rows, choices, weights.type.shape[2])), x.type.kind)
    return g.element_add(y, look_up(g, bias, group_indices)) if bias else y


@imports("com.microsoft.MoE")
def mixture_of_experts(
    g: OnnxBuilder,
    x: Value,
    router_logits: Value,
    fc1_weights: Value,
    fc1_bias: Value | None = None,
    fc2_weights: Value | None = None,
    fc2_bias: Value | None = None,
    fc3_weights: Value | None = None,
    fc3_bias: Value | None = None,
    *,
    k: int = 1,
    activation_type: Annotated[str, _ACTIVATIONS] = "relu",
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    normalize_routing_weights: bool = False,
    swiglu_fusion: int = 0,
    swiglu_limit: float = math.inf,
    swiglu_limit_after_activation: bool = False,
    use_sparse_mixer: bool = False,
) -> Value:
    unsupported = {
        "fc3_experts_bias without weights": fc3_bias and not fc3_weights,
        "swiglu_limit_after_activation": swiglu_limit_after_activation,
        "use_sparse_mixer": use_sparse_mixer,
    }
    refuse(unsupported)
    if fc2_weights is None:
        raise GlowError("the input fc2_experts_weights is missing")
    logits = g.cast(router_logits, ElemKind.FLOAT32)
    experts = _best(g, logits, k)
    if normalize_routing_weights:
        shares = g.soft_max(g.gather_elements(logits, experts, dim=1))
    else:
        shares = g.gather_elements(g.soft_max(logits), experts, dim=1)
    return _mixed(
        g,
        x,
        logits,
        experts,
        shares,
        _Activation(
            activation_type, activation_alpha, activation_beta, swiglu_fusion, swiglu_limit
        ),
        _Projection(fc1_weights, fc1_bias),
        _Projection(fc2_weights, fc2_bias),
        _Projection(fc3_weights, fc3_bias) if fc3_weights else None,
    )


@imports("com.microsoft.QMoE")
def quantized_mixture_of_experts(
    g: OnnxBuilder,
    x: Value,
    router_logits: Value,
    fc1_weights: Value,
    fc1_scales: Value | None = None,
    fc1_bias: Value | None = None,
    fc2_weights: Value | None = None,
    fc2_scales: Value | None = None,
    fc2_bias: Value | None = None,
    fc3_weights: Value | None = None,
    fc3_scales: Value | None = None,
    fc3_bias: Value | None = None,
    fc1_zero_points: Value | None = None,
    fc2_zero_points: Value | None = None,
    fc3_zero_points: Value | None = None,
    router_weights: Value | None = None,
    fc1_global_scale: Value | None = None,
    fc2_global_scale: Value | None = None,
    fc1_act_scale: Value | None = None,
    fc2_act_scale: Value | None = None,
    fc1_act_block_scale: Value | None = None,
    fc2_act_block_scale: Value | None = None,
    *,
    k: int = 1,
    accuracy_level: int = 0,
    activation_type: Annotated[str, _ACTIVATIONS] = "relu",
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    block_size: int = 0,
    expert_weight_bits: int = 4,
    fc1_expert_weight_bits: int = 0,
    fc2_expert_weight_bits: int = 0,
    fc3_expert_weight_bits: int = 0,
    normalize_routing_weights: bool = False,
    quant_type: str = "int",
    swiglu_fusion: int = 0,
    swiglu_limit: float = math.inf,
    swiglu_limit_after_activation: bool = False,
    use_sparse_mixer: bool = False,
    weights_prepacked: int = -1,
) -> Value:
    """As on ONNX Runtime's CPU, the shares that come from logits always add up to 1.

    `accuracy_level` only permits rounding the tokens, which is not done here.
    """
    for_a_gpu = {
        f"quant_type={quant_type!r}": quant_type != "int",
        f"weights_prepacked={weights_prepacked}": weights_prepacked not in (-1, 0),
        "a global scale": fc1_global_scale or fc2_global_scale,
        "an activation scale": fc1_act_scale or fc2_act_scale,
        "an activation block scale": fc1_act_block_scale or fc2_act_block_scale,
        "swiglu_limit_after_activation": swiglu_limit_after_activation,
        "use_sparse_mixer": use_sparse_mixer,
    }
    refuse(for_a_gpu)

    def projection(
        weights: Value | None,
        scales: Value | None,
        zeros: Value | None,
        bias: Value | None,
        bits: int,
    ) -> _Projection:
        if weights is None or scales is None:
            raise GlowError("each of its layers needs weights and scales")
        return _quantized(g, weights, scales, zeros, bias, bits or expert_weight_bits, block_size)

    logits = g.cast(router_logits, ElemKind.FLOAT32)
    experts = _best(g, logits, k)
    if router_weights is None:
        shares = g.soft_max(g.gather_elements(logits, experts, dim=1))
    else:
        require_shape(g, router_weights, logits.type.shape)
        given = Term(g, g.gather_elements(g.cast(router_weights, ElemKind.FLOAT32), experts, dim=1))
        if normalize_routing_weights:
            given = (given / given.sum(1)).where(abs(given.sum(1)) > 0, 0)
        shares = given.value
    third = (fc3_weights, fc3_scales, fc3_zero_points, fc3_bias)
    return _mixed(
        g,
        x,
        logits,
        experts,
        shares,
        _Activation(
            activation_type, activation_alpha, activation_beta, swiglu_fusion, swiglu_limit
        ),
        projection(fc1_weights, fc1_scales, fc1_zero_points, fc1_bias, fc1_expert_weight_bits),
        projection(fc2_weights, fc2_scales, fc2_zero_points, fc2_bias, fc2_expert_weight_bits),
        projection(*third, fc3_expert_weight_bits) if any(third) else None,
    )


def _quantized(
    g: OnnxBuilder,
    packed: Value,
    scales: Value,
    zero_points: Value | None,
    bias: Value | None,
    bits: int,
    block_size: int,
) -> _Projection:
    """Scales of rank 2 are one for each output, whose zero points are packed along the outputs."""
    codes = unpacked_codes(g, packed, bits)
    experts, outputs, inputs = shape_of_rank(codes, 3)
    by_output = len(shape_of_rank(scales, 2, 3)) == 2
    if by_output or block_size < 1:
        block_size = g.env.fix(inputs)
    blocks = (experts, outputs, dims.ceil_div(inputs, block_size))
    require_shape(g, scales, blocks[:2] if by_output else blocks)
    if zero_points is None:
        offsets = g.constant(
            "zero", np.full([*map(g.env.fix, blocks)], 2 ** (bits - 1), np.float32)
        )
    else:
        offsets = g.reshape(unpacked_codes(g, zero_points, bits, scales.type.shape[-1]), blocks)
    return _Projection(codes, bias, g.reshape(scales, blocks), offsets, block_size)


def _best(g: OnnxBuilder, logits: Value, count: int) -> Value:
    """Each token's experts. Among equals ONNX Runtime takes the last."""
    _, experts = shape_of_rank(logits, 2)
    _, from_the_end = g.top_k(g.flip(logits, axis=1), k=count)
    return g.element_sub(g.full_like(from_the_end, experts - 1), from_the_end)


def _mixed(
    g: OnnxBuilder,
    x: Value,
    logits: Value,
    experts: Value,
    shares: Value,
    activation: _Activation,
    first: _Projection,
    second: _Projection,
    third: _Projection | None,
) -> Value:
    """The sum over each token's experts of their results, weighted by their shares."""
    *leading, width = shape_of_rank(x, 2, 3)
    tokens, count = dims.product(leading), experts.type.shape[1]
    by_expert = (tokens, shape_of_rank(first.weights, 3)[0])
    require_shape(g, logits, by_expert, "an entry for each token and expert")
    rows = repeated(g, g.reshape(g.cast(x, ElemKind.FLOAT32), (tokens, width)), 0, count)
    experts = g.reshape(experts, [tokens * count])
    hidden = activation(g, first(g, rows, experts), third(g, rows, experts) if third else None)
    results = Term(g, second(g, hidden, experts)).reshape(tokens, count, width)
    total = (results * Term(g, shares).reshape(tokens, count, 1)).sum(1)
    return total.reshape(*x.type.shape).cast(x.type.kind).value

"""Rules that compute on 8-bit integers where a model dequantizes them and computes on floats."""

from __future__ import annotations

import math

import numpy as np

from glowpy.graph.constant_views import constant_data, is_all
from glowpy.graph.lowering.quantization import BYTES, converted, without_nan
from glowpy.graph.passes.quantized.qdq import QuantParams, byte_params, dequantized, rearranged
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir.generated import (
    Concat,
    Convolution,
    Dequantize,
    FullyConnected,
    FusedActivation,
    Gather,
    MatMul,
    MaxPool,
    Quantize,
    QuantizeLinear,
    Slice,
    TensorView,
    Transpose,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.ir.windows import channels_last, in_layout, windows
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

RULES = Rules()

# An int32 holds any sum of this many products of two differences of bytes.
_MOST_TERMS = (2**31 - 1) // 255**2


@RULES.on(Dequantize)
def to_linear_pair(g: Rewriter, node: Dequantize) -> Value | None:
    """Rewrite Quantize then Dequantize as the pair that the other rules know."""
    quantizing, type = g.graph.producer(node.src, Quantize), node.src.type
    kind = ElemKind.of(type.dtype)
    if (
        quantizing is None
        or kind not in BYTES
        or not kind.limits[0] <= type.offset <= kind.limits[1]
    ):
        return None
    if {quantizing.src.type.kind, node.dest.type.kind} != {ElemKind.FLOAT32}:
        return None
    scale, offset = np.array(type.scale, np.float32), np.array(type.offset, kind.dtype)
    params = QuantParams(g.adopt("scale", scale), g.adopt("offset", offset))
    real = without_nan(g, quantizing.src) if type.offset else quantizing.src
    return params.dequantize(g, params.quantize(g, real))


@RULES.on(Transpose, TensorView, Slice, Gather, MaxPool)
def select_before_dequantize(g: Rewriter, node: Instruction) -> Value | None:
    """Select elements before dequantizing, while they are a quarter of the size."""
    if node.reads[0] in node.reads[1:] or (found := dequantized(g, node.reads[0])) is None:
        return None
    integers, params = found
    if isinstance(node, MaxPool) and not _commutes_with_dequantize(node, params):
        return None
    scale, zero_point = (
        _picked(g, node, parameter) for parameter in (params.scale, params.zero_point)
    )
    if scale is None or zero_point is None:
        return None
    type = node.results[0].type.with_kind(integers.type.kind)
    if isinstance(node, TensorView):
        picked = g.tensor_view(integers, type, node.offsets)
    else:
        picked = g.rebuild(node, {node.reads[0]: integers}, type)
    return QuantParams(scale, zero_point).dequantize(g, picked)


def _commutes_with_dequantize(pool: MaxPool, params: QuantParams) -> bool:
    """A window that lies wholly in the padding gives 0, which need not be the zero point."""
    scale = constant_data(params.scale)
    meets_image = all(
        dims.provably_at_most(pad, window.kernel - 1)
        for window in windows(pool.kernels, pool.strides, pool.pads)
        for pad in (window.pad_before, window.pad_after)
    )
    return meets_image and scale is not None and bool((scale > 0).all())


def _picked(g: Rewriter, node: Instruction, parameter: Value) -> Value | None:
    """The scale or zero point for the elements of the node's result."""
    if parameter.type.rank == 0:
        return parameter
    picked = rearranged(g, node, constant_data(parameter))
    return None if picked is None else g.adopt(parameter.name, picked)


@RULES.on(QuantizeLinear)
def drop_round_trip(g: Rewriter, node: QuantizeLinear) -> Value | None:
    """Dequantizing and quantizing with the same parameters cancel, unless the scale is extreme."""
    params, found = byte_params(g, node), dequantized(g, node.src)
    if not params or not found or not params.equals(found[1]):
        return None
    scale = constant_data(params.scale)
    is_sane = scale is not None and bool(((scale > 1e-30) & (scale < 1e30)).all())
    return found[0] if is_sane else None


@RULES.on(QuantizeLinear)
def quantize_before_concat(g: Rewriter, node: QuantizeLinear) -> Value | None:
    """Quantize before concatenating, so that each part fuses with the loop that computes it."""
    whole, params = g.graph.producer(node.src, Concat), byte_params(g, node)
    if not whole or not params or not g.has_one_use(node.src) or not params.varies_only_on():
        return None
    return g.concat(*(params.quantize(g, part) for part in whole.inputs), axis=whole.axis)


@RULES.on(MatMul, FullyConnected)
def to_integer_matmul(g: Rewriter, node: MatMul | FullyConnected) -> Value | None:
    if (found := _integer_operands(g, node, weight_axis=1)) is None:
        return None
    operands, sum_scale = found
    return _dequantized_sums(g, node, g.integer_mat_mul(*operands), sum_scale)


@RULES.on(Convolution)
def to_integer_convolution(g: Rewriter, node: Convolution) -> Value | None:
    found = _integer_operands(g, node, weight_axis=0)
    if found is None or node.fused_activation != FusedActivation.NONE:
        return None
    (src, filter, *zero_points), sum_scale = found
    inward, outward = channels_last(range(4), node.layout), in_layout(range(4), node.layout)
    sums = g.integer_convolution(
        g.transpose(src, shuffle=inward),
        g.transpose(filter, shuffle=inward),
        *zero_points,
        kernels=node.kernels,
        strides=node.strides,
        pads=node.pads,
        group=node.group,
        dilation=node.dilation,
    )
    return g.transpose(_dequantized_sums(g, node, sums, sum_scale), shuffle=outward)


def _integer_operands(
    g: Rewriter, node: Instruction, weight_axis: int
) -> tuple[list[Value], Value] | None:
    """The operands of the integer matmul or convolution, and each output channel's scale."""
    left, right = (dequantized(g, value) for value in node.reads[:2])
    if not left or not right or not right[0].type.is_static or right[0].type.size == 0:
        return None
    is_float = node.results[0].type.kind.is_float
    if is_float and constant_data(right[0]) is None:
        return None  # Packing it in every call would cost what the narrow arithmetic saves.
    (lhs, lhs_params), (rhs, rhs_params) = left, right
    if not lhs_params.varies_only_on() or not rhs_params.varies_only_on(weight_axis):
        return None
    shape = rhs.type.shape_at({})
    columns = shape[weight_axis]
    if is_float and math.prod(shape) // columns > _MOST_TERMS:
        return None
    scale, zero = (g.reshape(p, [p.type.size]) for p in (rhs_params.scale, rhs_params.zero_point))
    zeros = _in_full(g, zero, columns)
    return [lhs, rhs, lhs_params.zero_point, zeros], _multiplied(g, lhs_params.scale, scale)


def _in_full(g: Rewriter, vector: Value, size: int) -> Value:
    if (data := constant_data(vector)) is None:
        return g.broadcast_to(vector, [size])
    return g.constant(vector.name, np.broadcast_to(data, size))


def _multiplied(g: Rewriter, a: Value, b: Value) -> Value:
    x, y = constant_data(a), constant_data(b)
    return g.multiply(a, b) if x is None or y is None else g.adopt(b.name, x * y)


def _dequantized_sums(g: Rewriter, node: Instruction, sums: Value, sum_scale: Value) -> Value:
    """The bias is added to the real value, since with the sums it could overflow an int32."""
    if is_all(sum_scale, 1):
        real = converted(g, sums, sum_scale.type.kind)
    else:
        by_channel = (*[1] * (sums.type.rank - 1), sum_scale.type.size)
        real = g.dequantize_linear(sums, g.reshape(sum_scale, by_channel))
    for bias in node.reads[2:]:
        real = real if is_all(bias, 0) else g.add(real, bias)
    return real

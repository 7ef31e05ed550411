"""Normalizations over the last axes or along one, and softmax."""

from __future__ import annotations

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import max_over, mean_over, sum_over, widened
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.normalization import (
    inverse_root_mean_square,
)
from glowpy.importer.decompositions.precision import as_float
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.shapes import flatten
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value


# ONNX has it since opset 17, but ONNX Runtime also writes it into older models.
@imports("LayerNormalization")
def layer_normalization(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    outputs: int,
) -> list[Value]:
    """In ONNX Runtime's own version, the result has the element type of the scale."""
    axis, x = g.axis(axis, x.type.rank), g.cast(x, scale.type.kind)
    layer = x.type.with_shape(x.type.shape[axis:])
    rows = g.reshape(x, (1, *x.type.shape)) if axis == 0 else x
    bias = g.constant("no_bias", np.zeros((), x.type.dtype)) if bias is None else bias
    if max(scale.type.rank, bias.type.rank) <= layer.rank:
        parameters = (g.broadcast_to(value, layer.shape) for value in (scale, bias))
        y = g.reshape(g.layer_normalization(rows, *parameters, epsilon=epsilon), x.type.shape)
    else:
        y = g.layer_normalization(
            rows, g.splat(layer, value=1), g.splat(layer, value=0), epsilon=epsilon
        )
        y = g.add(g.multiply(g.reshape(y, x.type.shape), scale), bias)
    if outputs == 1:
        return [y]
    axes, wide = list(range(axis, x.type.rank)), g.cast(x, element_kind(stash_type))
    mean = mean_over(g, wide, axes)
    return [y, mean, inverse_root_mean_square(g, g.subtract(wide, mean), axis, epsilon)]


@imports("RMSNormalization", since=23)
def rms_normalization(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Value:
    wide = stashed(g, x, stash_type)
    normalized = g.multiply(wide, inverse_root_mean_square(g, wide, axis, epsilon))
    return g.element_mul(g.cast(normalized, scale.type.kind), g.broadcast_to(scale, x.type.shape))


@imports("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Value]:
    """ONNX Runtime's forerunner of RMSNormalization, which rounds only after it has scaled."""
    wide = widened(g, x)
    inverse = inverse_root_mean_square(g, wide, axis, epsilon)
    factors = g.broadcast_to(g.cast(scale, wide.type.kind), x.type.shape)
    y = g.element_mul(g.multiply(wide, inverse), factors)
    return [g.cast(y, scale.type.kind), g.cast(inverse, element_kind(stash_type))]


@imports("LpNormalization")
def lp_normalization(g: OnnxBuilder, x: Value, *, axis: int = -1, p: int = 2) -> Value:
    if p not in (1, 2):
        raise GlowError(f"p must be 1 or 2, but is {p}")
    axis, wide = g.axis(axis, x.type.rank), Term(g, as_float(g, x))
    limits = np.finfo(wide.value.type.dtype)
    tiny, huge = float(limits.tiny), float(limits.max)
    # Once the largest magnitude is 1, the sum can neither overflow nor vanish.
    scaled = wide / Term(g, max_over(g, abs(wide).value, [axis])).clamp(tiny, huge)
    total = Term(g, sum_over(g, (abs(scaled) if p == 1 else scaled * scaled).value, [axis]))
    norm = total if p == 1 else total.apply(g.element_sqrt)
    return (scaled / norm.at_least(tiny)).cast(x.type.kind).value


def _register_softmax(op_type: str, method: str) -> None:
    @imports(op_type)
    def over_trailing_axes(g: OnnxBuilder, x: Value, *, axis: int = 1) -> Value:
        if g.axis(axis, x.type.rank) == x.type.rank - 1:
            return along_axis(g, x)
        return g.reshape(along_axis(g, flatten(g, x, axis=axis)), x.type.shape)

    @imports(op_type, since=13)
    def along_axis(g: OnnxBuilder, x: Value, *, axis: int = -1) -> Value:
        result: Value = getattr(g, method)(x, axis)
        return result


_register_softmax("Softmax", "softmax")
_register_softmax("LogSoftmax", "log_softmax")


def stashed(g: OnnxBuilder, x: Value, stash_type: int) -> Value:
    """`x` with at least the precision that `stash_type` asks for."""
    kind, wide = element_kind(stash_type), as_float(g, x)
    if not kind.is_float:
        raise GlowError(f"stash_type must be a float type, not {kind}")
    return g.cast(wide, kind) if kind.itemsize > wide.type.kind.itemsize else wide

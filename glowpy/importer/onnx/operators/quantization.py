"""Quantizing and dequantizing, with a scale per tensor, per axis or per block."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.importer.decompositions.checks import require_shape
from glowpy.importer.decompositions.moving import cropped, repeated
from glowpy.importer.decompositions.quantization import (
    along,
    check_quantized_type,
    is_per_tensor,
    round_to_quantized,
)
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.reduction import reduce_max, reduce_min
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Shape
from glowpy.types.kinds import ElemKind

_QUANTIZED_TYPES = ("int8", "uint8", "int16", "uint16", "narrow")


@imports("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: bool = True,
) -> Value:
    implied = zero_point.type.kind if zero_point else ElemKind.UINT8
    kind = element_kind(output_dtype) if output_dtype else implied
    check_quantized_type(kind, zero_point, *_QUANTIZED_TYPES)
    divided_as = element_kind(precision) if precision else scale.type.kind
    if not divided_as.is_float:
        divided_as = ElemKind.FLOAT64 if divided_as.is_integer else ElemKind.FLOAT32
    summed_as = max(ElemKind.FLOAT32, divided_as, key=lambda kind: kind.bits)

    def laid_out(parameter: Value, kind: ElemKind) -> Value:
        return _spread(g, g.cast(parameter, kind), x.type.shape, axis, block_size)

    # ONNX names the precision of this division, and a whole step hangs on it.
    operands = (g.cast(x, divided_as), laid_out(scale, divided_as))
    quotient = g.element_div(*map(g.float16.rounded, operands))
    steps = g.cast(g.float16.rounded(quotient), summed_as)
    offset = laid_out(zero_point, summed_as) if zero_point else None
    return round_to_quantized(g, steps, offset, kind, saturate)


@imports("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    """In float32 whatever the result, since a 16-bit float cannot hold every quantized value."""
    check_quantized_type(x.type.kind, zero_point, *_QUANTIZED_TYPES, "int32")
    kind = element_kind(output_dtype) if output_dtype else scale.type.kind
    if not kind.is_float:
        raise GlowError(f"the result cannot be {kind}", hint="set output_dtype to a float type")

    def laid_out(parameter: Value) -> Value:
        return _spread(g, g.cast(parameter, ElemKind.FLOAT32), x.type.shape, axis, block_size)

    # As bytes, weights of fewer bits can stay quantized too.
    steps = g.cast(
        g.cast(x, ElemKind.INT8) if x.type.kind.is_narrow_integer else x, ElemKind.FLOAT32
    )
    if zero_point:
        steps = g.element_sub(steps, laid_out(zero_point))
    return g.cast(g.element_mul(steps, laid_out(scale)), kind)


@imports("DynamicQuantizeLinear")
def dynamic_quantize_linear(g: OnnxBuilder, x: Value) -> tuple[Value, Value, Value]:
    if x.type.kind is not ElemKind.FLOAT32:
        raise GlowError(f"the input must be float32, not {x.type.kind}")
    flat, kind = g.reshape(x, [x.type.size]), ElemKind.UINT8
    zero, one, levels = (g.splat(x.type.with_shape(()), value=n) for n in (0, 1, kind.limits[1]))
    low = g.element_min(reduce_min(g, flat, keepdims=False), zero)
    span = g.element_sub(g.element_max(reduce_max(g, flat, keepdims=False), zero), low)
    scale = g.element_select(g.element_cmp_eq(span, zero), one, g.element_div(span, levels))
    zero_point = round_to_quantized(g, g.element_div(g.element_neg(low), scale), None, kind)
    return quantize_linear(g, x, scale, zero_point), scale, zero_point


def _spread(g: OnnxBuilder, parameter: Value, shape: Shape, axis: int, block_size: int) -> Value:
    """A scale or zero point for each element of a tensor of this shape."""
    if block_size < 0:
        raise GlowError(f"block_size={block_size} is negative")
    if block_size == 0 or is_per_tensor(g, parameter):
        return g.broadcast_to(along(g, parameter, shape, axis), shape)
    axis = g.axis(axis, len(shape))
    blocks = [*shape[:axis], dims.ceil_div(shape[axis], block_size), *shape[axis + 1 :]]
    require_shape(g, parameter, blocks, f"an entry for each block of {block_size} on axis {axis}")
    times = dims.minimum(block_size, shape[axis])
    return cropped(g, repeated(g, g.reshape(parameter, blocks), axis, times), shape)

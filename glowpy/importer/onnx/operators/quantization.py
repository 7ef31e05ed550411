"""Quantizing and dequantizing, with a scale per tensor, per axis or per block."""

from __future__ import annotations

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.lowering.quantization import spread
from glowpy.importer.decompositions.quantization import (
    check_quantized_type,
    dequantize,
    laid_out,
    quantize,
)
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.reduction import reduce_max, reduce_min
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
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
    x, scale = g.cast(x, divided_as), g.cast(scale, divided_as)
    if divided_as.bits < 32:
        # ONNX names the precision of this division, and a whole step hangs on it.
        shape = x.type.shape
        scale = laid_out(g, scale, shape, axis, block_size)
        operands = x, spread(g, scale, shape, axis % max(len(shape), 1), block_size)
        quotient = g.float16.rounded(g.element_div(*map(g.float16.rounded, operands)))
        x, scale = g.cast(quotient, ElemKind.FLOAT32), g.constant("one", np.float32(1))
    return quantize(g, x, scale, zero_point, kind, axis, block_size, saturate)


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
    return g.cast(dequantize(g, x, scale, zero_point, axis, block_size), kind)


@imports("DynamicQuantizeLinear")
def dynamic_quantize_linear(g: OnnxBuilder, x: Value) -> tuple[Value, Value, Value]:
    if x.type.kind is not ElemKind.FLOAT32:
        raise GlowError(f"the input must be float32, not {x.type.kind}")
    flat, kind = g.reshape(x, [x.type.size]), ElemKind.UINT8
    zero, one, levels = (g.splat(x.type.with_shape(()), value=n) for n in (0, 1, kind.limits[1]))
    low = g.element_min(reduce_min(g, flat, keepdims=False), zero)
    span = g.element_sub(g.element_max(reduce_max(g, flat, keepdims=False), zero), low)
    scale = g.element_select(g.element_cmp_eq(span, zero), one, g.element_div(span, levels))
    zero_point = quantize(g, g.element_neg(low), scale, None, kind)
    return quantize_linear(g, x, scale, zero_point), scale, zero_point

"""Quantized matmuls and convolutions."""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.importer.decompositions.checks import require_shape
from glowpy.importer.decompositions.quantization import (
    along,
    check_quantized_type,
    is_per_tensor,
    quantize,
)
from glowpy.importer.decompositions.sliding import AUTO_PADS
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.matrix import mat_mul
from glowpy.importer.onnx.operators.windows import conv
from glowpy.importer.onnx.registry import Ints, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.kinds import ElemKind

_BYTES = ("int8", "uint8")
_ROWS, _COLUMNS = -2, -1
# This holds every sum of fewer than 2^37 products of bytes. Where the weights are constant, a graph
# pass turns it into an integer matmul.
_EXACT = ElemKind.FLOAT64
_MOST_SEPARATE_PRODUCTS = 32


@imports("MatMulInteger")
def mat_mul_integer(
    g: OnnxBuilder, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    for quantized, zero in ((a, a_zero), (b, b_zero)):
        check_quantized_type(quantized.type.kind, zero, *_BYTES)
    if _is_short_batch(a, b, a_zero, b_zero):
        return _one_by_one(g, a, b, a_zero, b_zero)
    # Other batches have no kernel for bytes, and float32 is faster than int32 while it is exact.
    is_exact = b.type.rank > 2 and dims.provably_at_most(b.type.shape[-2], 2**24 // 255**2)
    kind = ElemKind.FLOAT32 if is_exact else ElemKind.INT32
    return g.cast(_integer_matmul(g, a, b, a_zero, b_zero, kind), ElemKind.INT32)


@imports("QLinearMatMul")
def q_linear_mat_mul(
    g: OnnxBuilder,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    y_scale: Value,
    y_zero: Value,
) -> Value:
    for quantized, zero in ((a, a_zero), (b, b_zero), (y_zero, None)):
        check_quantized_type(quantized.type.kind, zero, *_BYTES, "narrow_float")
    are_integers = a.type.kind.is_integer and b.type.kind.is_integer
    # Long or symbolic batches have a fast kernel only in float32. It rounds sums beyond 2^24.
    of_integers = ElemKind.FLOAT32 if b.type.rank > 2 else ElemKind.INT32
    if are_integers and _is_short_batch(a, b, a_zero, b_zero):
        sums = _one_by_one(g, a, b, a_zero, b_zero)
    else:
        sums = _integer_matmul(g, a, b, a_zero, b_zero, of_integers if are_integers else _EXACT)
    # The scales need the axes that the matmul drops for a vector.
    batch = g.broadcast_shape(a.type.shape[:-2], b.type.shape[:-2])
    rows, columns = dims.product(a.type.shape[-2:-1]), dims.product(b.type.shape[1:][-1:])
    scales = _per_line(g, a_scale, a, _ROWS), _per_line(g, b_scale, b, _COLUMNS)
    quantized = _requantized(g, g.reshape(sums, (*batch, rows, columns)), *scales, y_scale, y_zero)
    return g.reshape(quantized, sums.type.shape)


@imports("ConvInteger")
def conv_integer(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    *,
    auto_pad: Annotated[str, AUTO_PADS] = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    sums = conv(
        g,
        *_convolution_operands(g, x, w, x_zero, w_zero),
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    # A sum that overflows wraps, as it does in MatMulInteger.
    return g.cast(g.cast(sums, ElemKind.INT64), ElemKind.INT32)


@imports("QLinearConv")
def q_linear_conv(
    g: OnnxBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    y_scale: Value,
    y_zero: Value,
    b: Value | None = None,
    *,
    auto_pad: Annotated[str, AUTO_PADS] = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    check_quantized_type(y_zero.type.kind, None, *_BYTES)
    if b and b.type.kind is not ElemKind.INT32:
        raise GlowError(f"the bias must be int32, not {b.type.kind}")
    sums = conv(
        g,
        *_convolution_operands(g, x, w, x_zero, w_zero),
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    sums = g.cast(sums, ElemKind.FLOAT32)
    if b:
        require_shape(g, b, sums.type.shape[1:2], "an entry for each filter")
        sums = g.add(sums, along(g, g.cast(b, ElemKind.FLOAT32), sums.type.shape, axis=1))
    scales = g.reshape(x_scale, ()), along(g, w_scale, sums.type.shape, axis=1)
    return _requantized(g, sums, *scales, y_scale, y_zero)


def _integer_matmul(
    g: OnnxBuilder, a: Value, b: Value, a_zero: Value | None, b_zero: Value | None, kind: ElemKind
) -> Value:
    lhs = _centred(g, a, a_zero and _per_line(g, a_zero, a, _ROWS), kind)
    rhs = _centred(g, b, b_zero and _per_line(g, b_zero, b, _COLUMNS), kind)
    return mat_mul(g, lhs, rhs)


def _is_short_batch(a: Value, b: Value, *zeros: Value | None) -> bool:
    """Whether these are a few pairs of matrices, of known sizes, that share their zero points."""
    batch = b.type.shape[:-2]
    is_paired = b.type.is_static and a.type.shape[:-2] == batch and b.type.size != 0
    is_few = dims.product(batch) in range(2, _MOST_SEPARATE_PRODUCTS + 1)
    return is_paired and is_few and all(zero is None or zero.type.size == 1 for zero in zeros)


def _one_by_one(
    g: OnnxBuilder, a: Value, b: Value, a_zero: Value | None, b_zero: Value | None
) -> Value:
    """Multiply a batch pair by pair, since only a single pair can become an integer matmul."""
    *batch, _, columns = b.type.shape_at({})
    count, zeros = math.prod(batch), [zero and g.reshape(zero, ()) for zero in (a_zero, b_zero)]

    def matrix(x: Value, number: int) -> Value:
        shape = x.type.shape[-2:]
        return g.reshape(take(g, g.reshape(x, (count, *shape)), {0: (number, 1, 1)}), shape)

    products = (
        _integer_matmul(g, matrix(a, n), matrix(b, n), zeros[0], zeros[1], ElemKind.INT32)
        for n in range(count)
    )
    return g.reshape(g.concat(*products, axis=0), (*a.type.shape[:-1], columns))


def _convolution_operands(
    g: OnnxBuilder, x: Value, w: Value, x_zero: Value | None, w_zero: Value | None
) -> tuple[Value, Value]:
    """The operands less their zero points, so that padding with 0 is right."""
    for quantized, zero in ((x, x_zero), (w, w_zero)):
        check_quantized_type(quantized.type.kind, zero, *_BYTES)
    return (
        _centred(g, x, x_zero and g.reshape(x_zero, ()), _EXACT),
        _centred(g, w, w_zero and along(g, w_zero, w.type.shape, axis=0), _EXACT),
    )


def _per_line(g: OnnxBuilder, parameter: Value, matrices: Value, lines: int) -> Value:
    """A parameter of the rows or the columns. It may not vary along the axis that is summed."""
    if is_per_tensor(g, parameter) or matrices.type.rank < 2:
        return g.reshape(parameter, ())
    if parameter.type.rank == 1:
        return along(g, parameter, matrices.type.shape, lines)
    summed = _COLUMNS if lines == _ROWS else _ROWS
    problem = f"a scale or zero point is {parameter.type}, but needs size 1 on axis {summed}"
    g.require(Condition(parameter.type.shape[summed], "==", 1), problem)
    return parameter


def _centred(g: OnnxBuilder, quantized: Value, zero: Value | None, kind: ElemKind) -> Value:
    zero = zero and g.aligned_with(zero, quantized.type.shape)
    return g.dequantize_linear(quantized, g.constant("one", np.ones((), kind.dtype)), zero)


def _requantized(
    g: OnnxBuilder, sums: Value, lhs_scale: Value, rhs_scale: Value, scale: Value, zero: Value
) -> Value:
    lhs, rhs, result = (g.cast(s, ElemKind.FLOAT32) for s in (lhs_scale, rhs_scale, scale))
    factor = g.broadcast_to(g.divide(g.multiply(lhs, rhs), g.reshape(result, ())), sums.type.shape)
    steps = g.element_mul(g.cast(sums, ElemKind.FLOAT32), factor)
    return quantize(g, steps, g.constant("one", np.float32(1)), g.reshape(zero, ()), zero.type.kind)

"""Shape rules for quantized matmuls and convolutions."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.enums import ConvolutionLayout
from glowpy.ir.generated.quantized_products import (
    IntegerConvolution,
    IntegerMatMul,
    WeightOnlyMatMul,
)
from glowpy.ir.shapes.convolution import convolved
from glowpy.types import dims
from glowpy.types.tensors import TensorType


def integer_mat_mul(op: IntegerMatMul, check: Checker) -> TensorType:
    (rows, depth), (_, columns) = check.rank(op.lhs, 2), check.rank(op.rhs, 2)
    check.shape(op.rhs, (depth, columns))
    check.shape(op.lhs_offset, ())
    check.shape(op.rhs_offsets, [columns])
    return TensorType("int32", (rows, columns))


def integer_convolution(op: IntegerConvolution, check: Checker) -> TensorType:
    shape = convolved(check, op, ConvolutionLayout.NHWC, op.dilation)
    check.shape(op.src_offset, ())
    check.shape(op.filter_offsets, shape[-1:])
    return TensorType("int32", shape)


def weight_only_mat_mul(op: WeightOnlyMatMul, check: Checker) -> TensorType:
    (rows, depth), (_, columns) = check.rank(op.lhs, 2), check.rank(op.weights, 2)
    check.shape(op.weights, (depth, columns))
    check.that(op.block_size >= 1, "BlockSize must be at least 1")
    for parameter in filter(None, (op.scales, op.offsets)):
        check.shape(parameter, (dims.ceil_div(depth, op.block_size), columns))
    return op.lhs.type.with_shape((rows, columns))

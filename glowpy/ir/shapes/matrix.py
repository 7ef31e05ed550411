"""Shape rules for matmuls."""

from __future__ import annotations

import math

from glowpy.ir.checker import Checker
from glowpy.ir.generated.matrix import (
    BatchedPairwiseDotProduct,
    BatchedPairwiseDotProductGrad,
    BatchMatMul,
    DynamicQuantizedFullyConnected,
    DynamicRowwiseQuantizedFullyConnected,
    FullyConnected,
    GatherMatMul,
    MatMul,
    RowwiseQuantizedFullyConnected,
)
from glowpy.ir.shapes import shaped
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType


def check_bias(check: Checker, bias: Value, src: Value, columns: Dim) -> None:
    """A bias has the data's kind. Quantized data may also have an int32q one."""
    check.shape(bias, [columns])
    check.kind(bias, str(src.type.kind), *["int32q"] * src.type.kind.is_quantized)


def check_channelwise(check: Checker, scales: Value, offsets: Value, channels: Dim) -> None:
    """A scale and an offset for each channel."""
    for value, kind in ((scales, "float32"), (offsets, "int32")):
        check.shape(value, [channels])
        check.kind(value, kind)


def _matmul_type(check: Checker, dest: Value, lhs: Value, rhs: Value, rank: int) -> TensorType:
    *batch, rows, depth = check.rank(lhs, rank)
    columns = check.rank(rhs, rank)[-1]
    check.shape(rhs, (*batch, depth, columns))
    return shaped(dest, lhs.type, (*batch, rows, columns))


def mat_mul(op: MatMul, check: Checker) -> TensorType:
    return _matmul_type(check, op.dest, op.lhs, op.rhs, rank=2)


def batch_mat_mul(op: BatchMatMul, check: Checker) -> TensorType:
    return _matmul_type(check, op.dest, op.lhs, op.rhs, rank=3)


def gather_mat_mul(op: GatherMatMul, check: Checker) -> TensorType:
    (rows, depth), (matrices, _, columns) = check.rank(op.lhs, 2), check.rank(op.weights, 3)
    check.shape(op.weights, (matrices, depth, columns))
    check.shape(op.indices, [rows])
    check.that(op.block_size >= 1, "BlockSize must be at least 1")
    for parameter in filter(None, (op.scales, op.offsets)):
        check.shape(parameter, (matrices, dims.ceil_div(depth, op.block_size), columns))
    return op.lhs.type.with_shape((rows, columns))


def fully_connected(op: FullyConnected, check: Checker) -> TensorType:
    result = _matmul_type(check, op.dest, op.src, op.weights, rank=2)
    check_bias(check, op.bias, op.src, result.shape[1])
    return result


def rowwise_quantized(op: RowwiseQuantizedFullyConnected, check: Checker) -> TensorType:
    rows, depth = check.rank(op.src, 2)
    columns, _ = check.rank(op.weights, 2)
    check.shape(op.weights, (columns, depth))
    check_bias(check, op.bias, op.src, columns)
    check_channelwise(check, op.scales, op.offsets, columns)
    return shaped(op.dest, op.src.type, (rows, columns))


def dynamic_quantized(
    op: DynamicQuantizedFullyConnected | DynamicRowwiseQuantizedFullyConnected, check: Checker
) -> TensorType:
    check.that(op.is_symmetric, "IsSymmetric must be true")
    check.that(op.is_per_batch_element, "IsPerBatchElement must be true")
    result = _matmul_type(check, op.dest, op.src, op.weights, rank=2)
    check.shape(op.bias, result.shape[1:])
    return result


def dynamic_rowwise_quantized(
    op: DynamicRowwiseQuantizedFullyConnected, check: Checker
) -> TensorType:
    result = dynamic_quantized(op, check)
    check_channelwise(check, op.scales, op.offsets, result.shape[1])
    return result


def pairwise(
    op: BatchedPairwiseDotProduct | BatchedPairwiseDotProductGrad, check: Checker
) -> TensorType:
    check.that(op.num_inputs >= 2, "NumInputs must be at least 2")
    check.length("Inputs", op.inputs, op.num_inputs)
    rows, _ = check.rank(op.inputs[0], 2)
    for value in op.inputs:
        check.shape(value, (rows, op.vector_size))
    return op.inputs[0].type.with_shape((rows, math.comb(op.num_inputs, 2)))


def pairwise_grad(op: BatchedPairwiseDotProductGrad, check: Checker) -> list[TensorType]:
    check.shape(op.dest_grad, pairwise(op, check).shape)
    check.length("InputGrads", op.input_grads, op.num_inputs)
    return [value.type for value in op.inputs]

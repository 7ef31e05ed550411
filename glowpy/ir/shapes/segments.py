"""Shape rules for sums over segments."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.segments import (
    FusedRowwiseQuantizedSparseLengthsSum,
    FusedRowwiseQuantizedSparseLengthsWeightedSum,
    LengthsSum,
    RowwiseQuantizedSparseLengthsWeightedSum,
    SparseLengthsSum,
    SparseLengthsSumGrad,
    SparseLengthsWeightedSum,
    SparseLengthsWeightedSumGrad,
)
from glowpy.ir.shapes import shaped
from glowpy.ir.shapes.quantization import unpacked_shape
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

BagSums = tuple[TensorType, TensorType]
"""The types of Dest, and of the scratch row in which one bag is summed."""


def bag_sums(dest: TensorType) -> BagSums:
    return dest, TensorType("float64", [dims.product(dest.shape[1:])])


def quantized_bag_sums(check: Checker, dest: TensorType, use_fp16_accumulation: bool) -> BagSums:
    if use_fp16_accumulation:
        problem = f"UseFP16Accumulation needs a float16 result, not {dest.kind}"
        check.that(dest.kind is ElemKind.FLOAT16, problem)
    return bag_sums(dest)


def row_shape(check: Checker, data: Value) -> Shape:
    return check.rank_at_least(data, 1)[1:]


def _segments(check: Checker, indices: Value, lengths: Value) -> Dim:
    check.rank(indices, 1)
    return check.rank(lengths, 1)[0]


def lengths_sum(op: LengthsSum, check: Checker) -> BagSums:
    shape = check.rank(op.lengths, 1) + row_shape(check, op.data)
    return bag_sums(op.data.type.with_shape(shape))


def sparse_lengths_sum(op: SparseLengthsSum | SparseLengthsWeightedSum, check: Checker) -> BagSums:
    shape = (_segments(check, op.indices, op.lengths), *row_shape(check, op.data))
    return bag_sums(shaped(op.dest, op.data.type, shape))


def sparse_lengths_sum_grad(
    op: SparseLengthsSumGrad | SparseLengthsWeightedSumGrad, check: Checker
) -> TensorType:
    segments = _segments(check, op.indices, op.lengths)
    check.shape(op.dest_grad, (segments, *row_shape(check, op.data)))
    return op.data.type


def sparse_lengths_weighted_sum_grad(
    op: SparseLengthsWeightedSumGrad, check: Checker
) -> list[TensorType]:
    return [sparse_lengths_sum_grad(op, check), op.weights.type]


def rowwise_sum(op: RowwiseQuantizedSparseLengthsWeightedSum, check: Checker) -> BagSums:
    shape = (_segments(check, op.indices, op.lengths), *row_shape(check, op.data))
    for per_row in (op.scales, op.offsets):
        check.shape(per_row, op.data.type.shape[:1])
    return quantized_bag_sums(check, op.weights.type.with_shape(shape), op.use_fp16_accumulation)


def fused_sum(op: FusedRowwiseQuantizedSparseLengthsSum, check: Checker) -> BagSums:
    shape = (_segments(check, op.indices, op.lengths), unpacked_shape(check, op.data)[1])
    default = TensorType("float16" if op.use_fp16_accumulation else "float32", shape)
    return quantized_bag_sums(check, shaped(op.dest, default, shape), op.use_fp16_accumulation)


def fused_weighted_sum(
    op: FusedRowwiseQuantizedSparseLengthsWeightedSum, check: Checker
) -> BagSums:
    shape = (_segments(check, op.indices, op.lengths), unpacked_shape(check, op.data)[1])
    return quantized_bag_sums(check, op.weights.type.with_shape(shape), op.use_fp16_accumulation)

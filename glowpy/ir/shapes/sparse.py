"""Shape rules for sparse features."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.sparse import (
    BatchOneHot,
    BatchSparseToDense,
    FillExamplesWithIndicator,
    LengthsRangeFill,
    LengthsToRanges,
    SparseLabelSplit,
    SparseToDenseMask,
)
from glowpy.ir.shapes import shaped
from glowpy.ir.shapes.segments import row_shape
from glowpy.types import dims
from glowpy.types.tensors import TensorType


def lengths_to_ranges(op: LengthsToRanges, check: Checker) -> TensorType:
    return TensorType("int32", (*check.rank(op.lengths, 1), 2))


def lengths_range_fill(op: LengthsRangeFill, check: Checker) -> TensorType:
    check.rank(op.lengths, 1)
    return TensorType("int32", check.rank(op.dest, 1))


def batch_sparse_to_dense(op: BatchSparseToDense, check: Checker) -> TensorType:
    check.rank(op.indices, 1)
    check.at_most(0, op.dense_last_dim, "DenseLastDim is negative")
    return op.values.type.with_shape((*check.rank(op.lengths, 1), op.dense_last_dim))


def sparse_to_dense_mask(op: SparseToDenseMask, check: Checker) -> TensorType:
    row = op.default_value.type.shape
    check.shape(op.values, check.rank(op.indices, 1) + row)
    check.that(op.lengths.type.rank <= 1, f"{op.lengths} must be a scalar or a list")
    check.that(len(set(op.mask)) == len(op.mask), "Mask lists an id twice")
    return op.values.type.with_shape((*op.lengths.type.shape, len(op.mask), *row))


def fill_examples_with_indicator(op: FillExamplesWithIndicator, check: Checker) -> TensorType:
    return op.data.type.with_shape(check.rank(op.indicator, 1) + row_shape(check, op.data))


def batch_one_hot(op: BatchOneHot, check: Checker) -> TensorType:
    batch, features = check.rank(op.data, 2)
    check.shape(op.lengths, [features])
    return shaped(op.dest, op.data.type, (batch, *check.rank(op.values, 1)))


def sparse_label_split(op: SparseLabelSplit, check: Checker) -> list[TensorType]:
    check.rank(op.lengths, 1)
    (positions,) = check.rank(op.indices, 1)
    labels = op.num_labels
    check.at_most(1, labels, "NumLabels must be at least 1")
    per_label = positions // dims.maximum(labels, 1)
    check.equal(
        per_label * labels, positions, f"NumLabels does not divide the size of {op.indices}"
    )
    return [
        op.values.type.with_shape((labels, per_label)),
        TensorType("int32", (labels, per_label)),
        TensorType("int32", [positions]),
        TensorType("int64", [labels]),
    ]

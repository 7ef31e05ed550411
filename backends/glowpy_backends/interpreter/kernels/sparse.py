"""From sparse features to dense ones."""

from __future__ import annotations

import numpy as np

from glowpy.ir import generated as ops
from glowpy.ir.scalars import to_element
from glowpy.support.arrays import Array
from glowpy.types.tensors import TensorType
from glowpy_backends.interpreter.kernels.spans import (
    by_first_axis,
    check_lengths_cover,
    checked_index,
    segment_end,
)
from glowpy_backends.interpreter.registry import AS_STORED, kernel
from glowpy_backends.interpreter.views import View, whole

_MOST_POSITIONS = 2**31 - 1
"""Starts are int32."""


@kernel(ops.LengthsToRanges, view=whole)
def lengths_to_ranges(dest: Array, lengths: Array) -> None:
    start = 0
    for segment in range(lengths.size):
        dest[segment, 0], dest[segment, 1] = start, lengths[segment]
        start = segment_end(start, lengths[segment], _MOST_POSITIONS)


@kernel(ops.LengthsRangeFill)
def lengths_range_fill(dest: Array, lengths: Array) -> None:
    end = 0
    for length in lengths:
        start, end = end, segment_end(end, length, dest.size)
        for count in range(length):
            dest[start + count] = count
    dest[end:] = 0


@kernel(ops.BatchSparseToDense, view=whole)
def batch_sparse_to_dense(
    dest: Array, lengths: Array, indices: Array, values: Array, default_value: float
) -> None:
    check_lengths_cover(lengths, indices.size)
    dest[:] = default_value
    end = 0
    for segment in range(lengths.size):
        start, end = end, end + lengths[segment]
        for position in range(start, end):
            dest[segment, checked_index(indices[position], dest.shape[1])] = values[position]


@kernel(
    ops.SparseToDenseMask,
    keeps=AS_STORED,
    dest=View(lambda op, _: [op.lengths.type.size, len(op.mask), op.default_value.type.size]),
    values=by_first_axis,
    sorted_ids=lambda op: sorted(op.mask),
    slots=lambda op: sorted(range(len(op.mask)), key=op.mask.__getitem__),
)
def sparse_to_dense_mask(
    dest: Array,
    indices: Array,
    values: Array,
    default_value: Array,
    lengths: Array,
    sorted_ids: Array,
    slots: Array,
) -> None:
    check_lengths_cover(lengths, indices.size)
    end = 0
    for segment in range(lengths.size):
        for slot in range(slots.size):
            _copy_row(dest[segment, slot], default_value)
        start, end = end, end + lengths[segment]
        for position in range(start, end):
            found = np.searchsorted(sorted_ids, indices[position])
            if found < sorted_ids.size and sorted_ids[found] == indices[position]:
                _copy_row(dest[segment, slots[found]], values[position])


def _copy_row(dest: Array, src: Array) -> None:
    for i in range(dest.size):
        dest[i] = src[i]


def _stored_zero(type: TensorType) -> int:
    element = to_element(0, type) if type.kind.is_quantized else None
    return 0 if element is None else int(element)


@kernel(
    ops.FillExamplesWithIndicator,
    view=by_first_axis,
    keeps=AS_STORED,
    indicator=whole,
    zero=lambda op: _stored_zero(op.dest.type),
)
def fill_examples(dest: Array, data: Array, indicator: Array, zero: int) -> None:
    taken = 0
    for example in range(indicator.size):
        if not indicator[example]:
            dest[example] = zero
        elif taken < len(data):
            _copy_row(dest[example], data[taken])
            taken += 1
        else:
            raise ValueError("the indicator marks more places than there are rows")
    if taken < len(data):
        raise ValueError("the indicator marks fewer places than there are rows")


@kernel(ops.BatchOneHot, view=whole)
def batch_one_hot(dest: Array, data: Array, lengths: Array, values: Array) -> None:
    check_lengths_cover(lengths, values.size)
    for example in range(len(dest)):
        end = 0
        for feature in range(lengths.size):
            start, end = end, end + lengths[feature]
            for position in range(start, end):
                dest[example, position] = data[example, feature] == values[position]


@kernel(ops.SparseLabelSplit, keeps=AS_STORED, label_values=whole, example_ids=whole)
def sparse_label_split(
    label_values: Array,
    example_ids: Array,
    gradient_offset_map: Array,
    lengths: Array,
    indices: Array,
    values: Array,
    scratch: Array,
) -> None:
    check_lengths_cover(lengths, indices.size)
    labels, per_label = label_values.shape
    seen = scratch[:labels]
    seen[:] = 0
    end = 0
    for segment in range(lengths.size):
        start, end = end, end + lengths[segment]
        for position in range(start, end):
            label = checked_index(indices[position], labels)
            column = seen[label]
            if column == per_label:  # If one label is too rare, another is too frequent.
                raise ValueError("the labels do not occur equally often")
            label_values[label, column], example_ids[label, column] = values[position], segment
            gradient_offset_map[position] = column
            seen[label] += 1

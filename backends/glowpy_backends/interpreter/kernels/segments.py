"""Sums over bags of rows. One kernel serves every way to give the bags and to store the rows."""

from __future__ import annotations

import numpy as np

from glowpy.ir import generated as ops
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.codings import Coding, coding_of, decode, encode
from glowpy_backends.interpreter.kernels.packed import add_codes, layout_of, split_fused
from glowpy_backends.interpreter.kernels.spans import (
    by_first_axis,
    check_lengths_cover,
    checked_index,
    if_present,
    offset_at,
    segment_end,
)
from glowpy_backends.interpreter.registry import AS_STORED, kernel
from glowpy_backends.interpreter.views import flat

_BY_OFFSETS = (ops.EmbeddingBag, ops.EmbeddingBagByteRowwiseOffsets)


@kernel(
    ops.LengthsSum,
    ops.SparseLengthsSum,
    ops.SparseLengthsWeightedSum,
    ops.RowwiseQuantizedSparseLengthsWeightedSum,
    ops.FusedRowwiseQuantizedSparseLengthsSum,
    ops.FusedRowwiseQuantizedSparseLengthsWeightedSum,
    *_BY_OFFSETS,
    keeps=AS_STORED,
    dest=by_first_axis,
    data=by_first_axis,
    indices=if_present("indices"),
    weights=if_present("weights"),
    lengths=if_present("lengths"),
    bag_offsets=lambda op: flat.of(op, op.offsets) if isinstance(op, _BY_OFFSETS) else None,
    row_scales=if_present("scales"),
    row_offsets=lambda op: flat.of(op, op.offsets) if hasattr(op, "scales") else None,
    layout=layout_of("data"),
    dest_coding=coding_of("dest"),
    data_coding=coding_of("data"),
    weight_coding=coding_of("weights"),
)
def sum_bags(
    dest: Array,
    data: Array,
    indices: Array | None,
    weights: Array | None,
    lengths: Array | None,
    bag_offsets: Array | None,
    row_scales: Array | None,
    row_offsets: Array,
    layout: Array | None,
    dest_coding: Coding,
    data_coding: Coding,
    weight_coding: Coding,
    scratch: Array,
) -> None:
    """numba drops the branches that concern an absent operand."""
    positions = len(data) if indices is None else len(indices)
    if lengths is not None and indices is None:
        check_lengths_cover(lengths, positions)
    total = scratch[: dest.shape[1]]
    start, end, is_padding = 0, 0, False
    for bag in range(len(dest)):
        if lengths is not None:
            start, end = end, segment_end(end, lengths[bag], positions)
        if bag_offsets is not None:
            start = offset_at(bag_offsets, bag, positions)
            end = offset_at(bag_offsets, bag + 1, positions)
            is_padding |= start > end
        total[:] = 0
        for position in range(start, start if is_padding else end):
            row = position if indices is None else checked_index(indices[position], len(data))
            weight = 1.0 if weights is None else decode(weights[position], weight_coding)
            if layout is not None:
                bits, scale_bytes = layout
                codes, scale, offset = split_fused(data[row], scale_bytes)
                add_codes(total, weight, codes, bits, scale, offset)
            elif row_scales is not None:
                # These two have the kind of the weights.
                scale = decode(row_scales[row], weight_coding)
                offset = decode(row_offsets[row], weight_coding)
                add_codes(total, weight, data[row], 8, scale, offset)
            else:
                for column in range(total.size):
                    total[column] += weight * decode(data[row, column], data_coding)
        for column in range(total.size):
            dest[bag, column] = encode(total[column], dest_coding)


@kernel(
    ops.SparseLengthsSumGrad,
    ops.SparseLengthsWeightedSumGrad,
    data=by_first_axis,
    dest_grad=by_first_axis,
    data_grad=by_first_axis,
    weights=if_present("weights"),
    weights_grad=if_present("weights_grad"),
)
def sum_bags_grad(
    data: Array,
    weights: Array | None,
    indices: Array,
    lengths: Array,
    dest_grad: Array,
    data_grad: Array,
    weights_grad: Array | None,
) -> None:
    data_grad[:] = 0
    end = 0
    for bag in range(lengths.size):
        start, end = end, segment_end(end, lengths[bag], indices.size)
        for position in range(start, end):
            row = checked_index(indices[position], len(data))
            weight = 1.0 if weights is None else weights[position]
            dot = 0.0
            for column in range(data.shape[1]):
                data_grad[row, column] += weight * dest_grad[bag, column]
                dot += np.float64(dest_grad[bag, column]) * data[row, column]
            if weights_grad is not None:
                weights_grad[position] = dot
    if weights_grad is not None:
        weights_grad[end:] = 0

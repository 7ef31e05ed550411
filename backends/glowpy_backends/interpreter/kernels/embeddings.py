"""Lookups in one table, and bags over many. Bags over one are summed in `segments`."""

from __future__ import annotations

from glowpy.ir import generated as ops
from glowpy.ir.generated.enums import (
    SplitEmbeddingPoolingMode,
    SplitEmbeddingSparseType,
    WeightsPlacement,
)
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.codings import Coding, coding_of, decode, encode
from glowpy_backends.interpreter.kernels.packed import add_codes, read_float, scale_and_offset
from glowpy_backends.interpreter.kernels.spans import checked_index, if_present, span_at
from glowpy_backends.interpreter.registry import AS_STORED, kernel
from glowpy_backends.interpreter.views import rows, whole

_ELEMENT_BITS = (32, 16, 8, 4, 2)
"""Indexed by `SplitEmbeddingSparseType`."""
_SCALE_BYTES = 2
_ROW_ALIGNMENT = 16


@kernel(ops.Embedding, keeps=AS_STORED, dest=rows, weights=whole)
def embedding(dest: Array, weights: Array, indices: Array, pad_idx: int) -> None:
    for position in range(indices.size):
        if indices[position] == pad_idx:
            dest[position] = 0
        else:
            row = weights[checked_index(indices[position], len(weights))]
            for column in range(row.size):
                dest[position, column] = row[column]


@kernel(ops.BatchedUnaryEmbeddingsBags, view=whole, keeps=AS_STORED, coding=coding_of("weights"))
def unary_bags(
    dest: Array,
    weights: Array,
    table_offsets: Array,
    offsets: Array,
    indices: Array,
    coding: Coding,
) -> None:
    tasks, examples, tables = dest.shape
    if table_offsets[tables] != weights.shape[1]:
        raise ValueError("the last table offset is not the number of rows")
    for table in range(tables):
        first_row, end_row = span_at(table_offsets, table, weights.shape[1])
        for example in range(examples):
            start, end = span_at(offsets, table * examples + example, indices.size)
            for task in range(tasks):
                total = 0.0
                for position in range(start, end):
                    row = first_row + checked_index(indices[position], end_row - first_row)
                    total += decode(weights[task, row, 0], coding)
                dest[task, example, table] = encode(total, coding)


@kernel(
    ops.IntNBitSplitEmbeddingBags,
    ops.IntNBitSplitEmbeddingWeightedBags,
    dest=whole,
    keeps=AS_STORED,
    indice_weight=if_present("indice_weight"),
    averages=lambda op: op.pooling_mode is SplitEmbeddingPoolingMode.EP_MEAN,
    dest_coding=coding_of("dest"),
    weight_coding=coding_of("indice_weight"),
)
def split_bags(
    dest: Array,
    dev_weights: Array,
    uvm_weights: Array,
    weights_placements: Array,
    weights_offsets: Array,
    weights_tys: Array,
    dim_offsets: Array,
    indices: Array,
    offsets: Array,
    indice_weight: Array | None,
    averages: bool,
    dest_coding: Coding,
    weight_coding: Coding,
    scratch: Array,
) -> None:
    examples, total_dims = dest.shape
    if dim_offsets[0] != 0 or dim_offsets[-1] != total_dims:
        raise ValueError("the dimension offsets do not run from 0 to TotalDims")
    for table in range(weights_tys.size):
        first_column, end_column = span_at(dim_offsets, table, total_dims)
        total = scratch[first_column:end_column]
        packed = _table(dev_weights, uvm_weights, weights_placements[table], weights_offsets[table])
        format = weights_tys[table]
        if format >= len(_ELEMENT_BITS):
            raise ValueError("a table's type is no SplitEmbeddingSparseType")
        for example in range(examples):
            start, end = span_at(offsets, table * examples + example, indices.size)
            total[:] = 0
            for p in range(start, end):
                weight = 1.0 if indice_weight is None else decode(indice_weight[p], weight_coding)
                _add_row(total, weight, packed, indices[p], format)
            divisor = max(end - start, 1) if averages else 1
            for column in range(total.size):
                dest[example, first_column + column] = encode(total[column] / divisor, dest_coding)


def _table(dev_weights: Array, uvm_weights: Array, placement: int, start: int) -> Array:
    """The bytes from a table's first row on. Nothing says where its last one is."""
    if not WeightsPlacement.DEVICE.value < placement <= WeightsPlacement.HOST.value:
        raise ValueError("a table's placement is not HOST, MANAGED or MANAGED_CACHING")
    weights = dev_weights if placement == WeightsPlacement.HOST.value else uvm_weights
    if not 0 <= start <= weights.size:
        raise IndexError("a table's offset is out of range")
    return weights[start:]


def _add_row(total: Array, weight: float, table: Array, index: int, format: int) -> None:
    if total.size == 0:
        return
    bits = _ELEMENT_BITS[format]
    has_codes = format >= SplitEmbeddingSparseType.EST_INT8.value
    header_bytes = 2 * _SCALE_BYTES if has_codes else 0
    used_bytes = header_bytes + (total.size * bits + 7) // 8
    row_bytes = used_bytes + -used_bytes % _ROW_ALIGNMENT
    row = table[checked_index(index, table.size // row_bytes) * row_bytes :]
    if has_codes:
        scale, offset = scale_and_offset(row, 0, _SCALE_BYTES)
        add_codes(total, weight, row[header_bytes:], bits, scale, offset)
    else:
        for column in range(total.size):
            total[column] += weight * read_float(row, column * bits // 8, bits // 8)

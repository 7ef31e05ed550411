"""Operators that read or write at indices, and those that find some."""

from __future__ import annotations

from itertools import chain

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays import padding, reducing
from glowpy.graph.arrays.slicing import take
from glowpy.graph.constant_views import constant_data
from glowpy.graph.terms import Term
from glowpy.importer.decompositions import selecting
from glowpy.importer.decompositions.checks import (
    coordinate_count,
    require_shape,
    shape_of_rank,
    sole,
)
from glowpy.importer.decompositions.moving import moved_axis
from glowpy.importer.decompositions.ordering import reversed_prefixes
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.reductions import product_over
from glowpy.importer.decompositions.scattering import scatter_slices
from glowpy.importer.staging.forms import Dims, Floats
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports, imports_table
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


def _wide(g: TfliteBuilder, indices: Value) -> Value:
    """Instructions take indices of 32 or 64 bits."""
    is_short = indices.type.kind.is_integer and indices.type.kind.bits < 32
    return g.cast(indices, ElemKind.INT32) if is_short else indices


@imports("GATHER", as_stored=True)
def gather(
    g: TfliteBuilder, x: Value, indices: Value, *, axis: int = 0, batch_dims: int = 0
) -> Value:
    axis, indices = g.axis(axis, x.ndim), _wide(g, indices)
    if (shared := batch_dims + indices.ndim * (batch_dims < 0)) == 0:
        return g.gather(x, indices, batch_dims=axis)
    if not 0 < shared <= min(axis, indices.ndim):
        raise GlowError(f"batch_dims={batch_dims} does not fit the axis {axis} and {indices.type}")
    coordinates = g.reshape(indices, (*indices.shape, 1))
    y = g.gather_nd(moved_axis(g, x, axis, shared), coordinates, batch_dims=shared)
    # The axes that lay between the batch and the indexed one go back before the indices' own.
    end = indices.ndim + axis - shared
    order = (
        range(shared),
        range(indices.ndim, end),
        range(shared, indices.ndim),
        range(end, y.ndim),
    )
    return g.transpose(y, shuffle=list(chain(*order)))


@imports("EMBEDDING_LOOKUP", has_weights=True)
def embedding_lookup(g: TfliteBuilder, indices: Value, table: Value) -> Value:
    return g.gather(table, indices)


@imports("GATHER_ND", as_stored=True)
def gather_nd(g: TfliteBuilder, x: Value, indices: Value) -> Value:
    shape = (*indices.shape[:-1], coordinate_count(g, indices))
    return g.gather_nd(x, g.reshape(_wide(g, indices), shape))


@imports("REVERSE_SEQUENCE", as_stored=True)
def reverse_sequence(
    g: TfliteBuilder, x: Value, lengths: Value, *, seq_dim: int = 0, batch_dim: int = 0
) -> Value:
    front = g.axes([batch_dim, seq_dim], x.ndim)
    order = [*front, *(axis for axis in range(x.ndim) if axis not in front)]
    y = reversed_prefixes(g, g.transpose(x, shuffle=order), g.cast(lengths, ElemKind.INT64))
    return g.transpose(y, shuffle=list(map(order.index, range(x.ndim))))


@imports("ONE_HOT")
def one_hot(
    g: TfliteBuilder, indices: Value, depth: Dims, on: Value, off: Value, *, axis: int = 0
) -> Value:
    """An index that is out of range turns nothing on."""
    axis, shape = g.axis(axis, indices.ndim + 1), indices.shape
    classes = positions(
        g, sole("depth", depth), axes_after=len(shape) - axis, kind=indices.type.kind
    )
    is_on = g.equal(g.reshape(indices, (*shape[:axis], 1, *shape[axis:])), classes)
    return g.where(is_on, g.reshape(on, ()), g.reshape(off, ()))


@imports("SCATTER_ND")
def scatter_nd(g: TfliteBuilder, indices: Value, updates: Value, shape: Dims) -> Value:
    zeros = g.splat(updates.type.with_shape(shape), value=0)
    return scatter_slices(g, zeros, indices, updates, "add")


@imports("SPARSE_TO_DENSE", as_stored=True)
def sparse_to_dense(
    g: TfliteBuilder, indices: Value, shape: Dims, values: Value, default: Value
) -> Value:
    coordinates = g.reshape(indices, (dims.product(indices.shape[:1]), len(shape)))
    values = g.broadcast_to(values, coordinates.shape[:1])
    return scatter_slices(
        g, g.broadcast_to(g.reshape(default, ()), shape), coordinates, values, "none"
    )


_MOST_AXES = 16
_SEGMENT_REDUCTIONS = {
    f"UNSORTED_SEGMENT_{name}": reduction
    for name, reduction in {"SUM": "add", "PROD": "mul", "MAX": "max", "MIN": "min"}.items()
}


@imports_table(_SEGMENT_REDUCTIONS)
def _segments(reduction: str, g: TfliteBuilder, x: Value, ids: Value, count: Dims) -> Value:
    """A slice with a negative id goes to a spare segment, which is dropped."""
    if not (x.type.kind.is_float or x.type.kind.is_integer):
        raise GlowError(f"cannot reduce {x.type}")
    shape = (sole("the number of segments", count), *x.shape[ids.ndim :])
    if reduction == "mul" and (products := _products_of_sizes(g, x, ids, shape)):
        return products
    lowest, highest = _finite_range(x.type.kind)
    neutral = {"add": 0, "mul": 1, "max": lowest, "min": highest}[reduction]
    start = g.splat(x.type.with_shape((shape[0] + 1, *shape[1:])), value=neutral)
    rows = (Term(g, ids) + 1).at_least(0).reshape(*ids.shape, 1).value
    return take(g, scatter_slices(g, start, rows, x, reduction), {0: (1, shape[0], 1)})


def _products_of_sizes(g: TfliteBuilder, x: Value, ids: Value, shape: Dims) -> Value | None:
    """An einsum groups its axes so. Without a scatter, the sizes can be followed as symbols."""
    segments = constant_data(ids)
    if segments is None or not (x.ndim == 1 and x.shape == ids.shape and x.type.kind.is_integer):
        return None
    if shape[0] not in range(1, _MOST_AXES + 1) or (segments >= shape[0]).any():
        return None
    members = (np.flatnonzero(segments == each) for each in range(g.env.fix(shape[0])))
    parts = (g.gather(x, g.constant("members", each)) for each in members)
    return g.concat(*(product_over(g, part, [0]) for part in parts), axis=0)


def _finite_range(kind: ElemKind) -> tuple[float, float]:
    return (-(most := float(np.finfo(kind.dtype).max)), most) if kind.is_float else kind.limits


@imports("SEGMENT_SUM", trims=lambda attributes: [0])
def sorted_segment_sum(g: TfliteBuilder, x: Value, ids: Value) -> list[Value]:
    """The ids ascend from 0 in steps of at most 1, so there are no more segments than slices."""
    sums = _segments("add", g, x, ids, shape_of_rank(ids, 1))
    highest = reducing.max_over(
        g, g.concat(ids, g.splat(ids.type.with_shape([1]), value=-1), axis=0), [0]
    )
    return [sums, g.cast(g.reshape(g.add(highest, 1), ()), ElemKind.INT64)]


def _is_diagonal(g: TfliteBuilder, rows: Dim, columns: Dim) -> Value:
    return g.equal(positions(g, rows, axes_after=1), positions(g, columns))


@imports("MATRIX_DIAG", as_stored=True)
def diagonal_matrix(g: TfliteBuilder, x: Value) -> Value:
    size = x.shape[g.axis(-1, x.ndim)]
    return set_diagonal(g, g.splat(x.type.with_shape((*x.shape, size)), value=0), x)


@imports("MATRIX_SET_DIAG", as_stored=True)
def set_diagonal(g: TfliteBuilder, x: Value, diagonal: Value) -> Value:
    rows, columns = x.shape[g.axis(-2, x.ndim) :]
    require_shape(g, diagonal, (*x.shape[:-2], length := dims.minimum(rows, columns)))
    zero = g.splat(x.type.with_shape(()), value=0)
    by_row = padding.filled(g, diagonal, {diagonal.ndim - 1: (0, rows - length)}, zero)
    return g.where(_is_diagonal(g, rows, columns), g.reshape(by_row, (*by_row.shape, 1)), x)


@imports("BUCKETIZE")
def bucketize(g: TfliteBuilder, x: Value, *, boundaries: Floats = ()) -> Value:
    """It counts the boundaries that are no greater, and the instruction those that are less."""
    mirrored = [-boundary for boundary in reversed(boundaries)]
    greater = g.bucketize(g.element_neg(g.cast(x, ElemKind.FLOAT64)), boundaries=mirrored)
    return g.subtract(len(boundaries), greater)


@imports("WHERE", as_stored=True, selects="glowpy.Coordinates")
def where(g: TfliteBuilder, x: Value) -> list[Value]:
    flags = g.cast(x, ElemKind.BOOL)
    return [flags, g.count_non_zero(flags)]


@imports("glowpy.Coordinates", as_stored=True)
def coordinates(g: TfliteBuilder, flags: Value, count: Dims, x: Value) -> Value:
    return g.transpose(selecting.coordinates_of(g, flags, sole("the count", count)), shuffle=(1, 0))


@imports("UNIQUE", as_stored=True, trims=lambda attributes: [0, None])
def unique(g: TfliteBuilder, x: Value) -> list[Value]:
    shape_of_rank(x, 1)
    values, _, groups, _, count = selecting.unique_slices(g, x, 0, is_sorted=False)
    return [values, groups, count]


@imports("glowpy.Trim", as_stored=True)
def trim(g: TfliteBuilder, padded: Value, count: Dims, *, axis: int) -> Value:
    return take(g, padded, {axis: (0, sole("the count", count), 1)})

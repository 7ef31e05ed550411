"""Operators that read or write at places that a tensor gives."""

from __future__ import annotations

import math
from collections.abc import Sequence

from glowpy.errors import GlowError
from glowpy.graph.arrays.arithmetic import floor_divide
from glowpy.importer.decompositions.moving import cropped
from glowpy.importer.decompositions.positions import look_up, positions
from glowpy.importer.decompositions.scattering import scatter_along, scatter_slices
from glowpy.importer.torch.builder import AtenBuilder, Operand
from glowpy.importer.torch.operators.movement import permute
from glowpy.importer.torch.operators.ordering import count_sorted
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import inverse_of

_REDUCTIONS = {
    **dict.fromkeys(("sum", "add"), "add"),
    **dict.fromkeys(("prod", "multiply"), "mul"),
    "amax": "max",
    "amin": "min",
    "mean": "mean",
}
_SUM, _MEAN, _MAX = range(3)
_MOST_ROWS = 2**31 - 1


def _with_an_axis(g: AtenBuilder, x: Value) -> Value:
    """A scalar has the axes 0 and -1."""
    return g.reshape(x, x.shape or [1])


@imports("embedding")
def embedding(g: AtenBuilder, table: Value, ids: Value, *_: object) -> Value:
    return look_up(g, table, ids)


@imports("index_select")
def index_select(g: AtenBuilder, x: Value, axis: int, index: Value) -> Value:
    picked = g.gather(_with_an_axis(g, x), _with_an_axis(g, index), batch_dims=axis)
    return g.reshape(picked, g.result.shape)


@imports("gather")
def gather(g: AtenBuilder, x: Value, axis: int, index: Value, *, sparse_grad: bool) -> Value:
    x, index = _with_an_axis(g, x), _with_an_axis(g, index)
    return g.reshape(g.gather_elements(x, index, dim=axis), g.result.shape)


class _Indexing:
    """numpy's indexing by arrays, in which None stands for a whole axis."""

    def __init__(self, g: AtenBuilder, x: Value, indices: Sequence[Value | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        if any(index.type.kind in (ElemKind.BOOL, ElemKind.UINT8) for index in given.values()):
            raise GlowError("a mask among the indices makes a size depend on data")
        self.axes = list(given)
        self.order = [*given, *(axis for axis in range(x.ndim) if axis not in given)]
        """Of the axes, with the indexed ones in front."""
        self.arrays = g.broadcast_together(*(g.cast(i, ElemKind.INT64) for i in given.values()))
        rank, rest = self.arrays[0].ndim, x.ndim - len(given)
        # The axes of the indices take the place of those that they index, if those are neighbours.
        before = self.axes[0] if self.axes[-1] - self.axes[0] < len(given) else 0
        others = range(rank, rank + rest)
        self.result_order = [*others[:before], *range(rank), *others[before:]]
        """Of the axes of the slices, which have those of the indices in front."""


@imports("index.Tensor", "_unsafe_index.Tensor")
def index(g: AtenBuilder, x: Value, indices: Sequence[Value | None]) -> Value:
    found = _Indexing(g, x, indices)
    if len(found.axes) == 1:
        return g.gather(x, found.arrays[0], batch_dims=found.axes[0])
    slices = g.gather_nd(permute(g, x, found.order), g.stack(found.arrays, axis=-1))
    return permute(g, slices, found.result_order)


@imports("index_put", "_unsafe_index_put")
def index_put(
    g: AtenBuilder, x: Value, indices: Sequence[Value | None], values: Value, accumulates: bool
) -> Value:
    values = g.cast(values, x.type.kind)
    match [(axis, mask) for axis, mask in enumerate(indices) if mask is not None]:
        case [(axis, mask)] if mask.type.kind is ElemKind.BOOL:
            return _put_where(g, x, axis, mask, values, accumulates)
    found = _Indexing(g, x, indices)
    moved = permute(g, x, found.order)
    shape = (*found.arrays[0].shape, *moved.shape[len(found.axes) :])
    values = _spread(g, values, [shape[axis] for axis in found.result_order])
    reduction = "add" if accumulates else "none"
    if len(found.axes) == 1:
        # Indexing the axes before it too spares a KV cache two transposes for a few rows' sake.
        (axis,), (places,) = found.axes, found.arrays
        leading = (
            positions(g, x.shape[a], axes_after=axis - 1 - a + places.ndim) for a in range(axis)
        )
        coordinates = g.stack(g.broadcast_together(*leading, places), axis=-1)
        return scatter_slices(g, x, coordinates, values, reduction)
    values = permute(g, values, inverse_of(found.result_order))
    written = scatter_slices(g, moved, g.stack(found.arrays, axis=-1), values, reduction)
    return permute(g, written, inverse_of(found.order))


def _spread(g: AtenBuilder, values: Value, shape: Sequence[Dim]) -> Value:
    """Values to assign may have spare axes of size 1 in front."""
    return g.broadcast_to(
        g.reshape(values, values.shape[max(values.ndim - len(shape), 0) :]), shape
    )


def _put_where(
    g: AtenBuilder, x: Value, axis: int, mask: Value, values: Value, accumulates: bool
) -> Value:
    """`x[mask] = values`. With a row of values for each flag that is set, a count finds its row."""
    before, after = x.shape[:axis], x.shape[axis + mask.ndim :]
    flags = g.reshape(mask, (mask.type.size, *[1] * len(after)))
    rows = values.shape[-len(after) - 1] if values.ndim > len(after) else 1
    values = _spread(g, values, (*before, rows, *after))
    if rows != 1:
        values = g.gather(values, _ranks(g, mask), batch_dims=axis)
    old = g.reshape(x, (*before, mask.type.size, *after))
    return g.reshape(g.where(flags, g.add(old, values) if accumulates else values, old), x.shape)


def _ranks(g: AtenBuilder, mask: Value) -> Value:
    """For each flag that is set, how many are set before it. It is 0 for the others."""
    flags = g.cast(g.reshape(mask, [mask.type.size]), ElemKind.INT64)
    return g.element_mul(g.cum_sum(flags, exclusive=True), flags)


@imports("masked_scatter")
def masked_scatter(g: AtenBuilder, x: Value, mask: Value, source: Value) -> Value:
    x, mask = g.operand(x), g.operand(mask, ElemKind.BOOL)
    if source.type.size == 0:
        return x
    taken = g.gather(g.reshape(source, [source.type.size]), _ranks(g, mask))
    return g.element_select(mask, g.reshape(taken, x.shape), x)


@imports("scatter.src", "scatter.value", "scatter.reduce", "scatter.value_reduce")
def scatter(
    g: AtenBuilder, x: Value, axis: int, index: Value, source: Operand, *, reduce: str = ""
) -> Value:
    if index.type.size == 0:
        return x
    index = _with_an_axis(g, index)
    if isinstance(source, Value):
        source = cropped(g, _with_an_axis(g, source), index.shape)
    updates, reduction = (
        g.operand(source, x.type.kind, index.shape),
        _REDUCTIONS.get(reduce, "none"),
    )
    return g.reshape(
        scatter_along(g, _with_an_axis(g, x), index, updates, axis, reduction), x.shape
    )


@imports("scatter_add")
def scatter_add(g: AtenBuilder, x: Value, axis: int, index: Value, source: Value) -> Value:
    return scatter(g, x, axis, index, source, reduce="sum")


@imports("scatter_reduce.two")
def scatter_reduce(
    g: AtenBuilder,
    x: Value,
    axis: int,
    index: Value,
    source: Value,
    reduce: str,
    *,
    include_self: bool,
) -> Value:
    if not include_self:
        # What is written to starts as the identity, or for an extreme as one of its updates.
        start = {"sum": 0, "mean": 0, "prod": 1}.get(reduce, source)
        x = scatter(g, x, axis, index, start)
    if include_self or reduce != "mean":
        return scatter(g, x, axis, index, source, reduce=reduce)
    totals = scatter_add(g, x, axis, index, source)
    counts = g.max(scatter(g, g.full_like(x, 0), axis, index, 1, reduce="sum"), 1)
    return (floor_divide if x.type.kind.is_integer else AtenBuilder.element_div)(g, totals, counts)


@imports("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    g: AtenBuilder,
    table: Value,
    ids: Value,
    offsets: Value,
    scales_gradient: bool,
    mode: int,
    is_sparse: bool,
    weights: Value | None,
    has_end_offset: bool,
    padding_id: int,
) -> list[Value]:
    ids, offsets = g.cast(ids, ElemKind.INT64), g.cast(offsets, ElemKind.INT64)
    counted = g.cast(g.compare(ids, padding_id, direction="NE"), table.type.kind)

    def sums(rows: Value, factors: Value, places: Value) -> Value:
        narrow = (
            g.cast(g.min(g.max(x, -1), _MOST_ROWS), ElemKind.INT32) for x in (places, offsets)
        )
        return g.embedding_bag(rows, factors, *narrow, has_end_offset=has_end_offset)

    if mode == _SUM:
        return [sums(table, g.multiply(counted, weights) if weights else counted, ids)]
    counts = sums(g.operand(1, shape=(1, 1)), counted, g.full_like(ids, 0))
    if mode == _MEAN:
        return [g.divide(sums(table, counted, ids), g.max(counts, 1))]
    bags = g.result.shape[0]
    bag = g.subtract(count_sorted(g, offsets, positions(g, ids.shape[0]), is_right=True), 1)
    # What is padding, or lies beyond the last bag, goes to a spare one.
    bag = g.where(g.cast(counted, ElemKind.BOOL), bag, bags)
    lowest = g.operand(-math.inf, shape=(bags + 1, table.shape[1]))
    maxima = scatter_slices(g, lowest, g.stack([bag], axis=-1), look_up(g, table, ids), "max")
    return [g.where(g.equal(counts, 0), 0, cropped(g, maxima, g.result.shape))]

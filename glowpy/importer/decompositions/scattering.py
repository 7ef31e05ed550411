"""Writes at indices. A reduction is "none", "add", "mul", "min", "max" or "mean"."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.arrays.arithmetic import floor_modulo
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import coordinate_count, require_shape
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


def scatter_along(
    g: GuardedBuilder, data: Value, indices: Value, updates: Value, axis: int, reduction: str
) -> Value:
    """Each index replaces its own coordinate on the axis."""
    axis = g.axis(axis, data.type.rank)
    if reduction == "mean":
        return _scatter_mean(g, data, indices, updates, axis)
    return g.scatter_elements(data, indices, updates, dim=axis, reduction=reduction.upper())


def scatter_slices(
    g: GuardedBuilder, data: Value, indices: Value, updates: Value, reduction: str
) -> Value:
    """The last axis of `indices` holds the coordinates of a slice."""
    depth, listed = coordinate_count(g, indices), indices.type.shape[:-1]
    indexed, slice_shape = data.type.shape[:depth], data.type.shape[depth:]
    require_shape(g, updates, listed + slice_shape)
    count, width = dims.product(listed), dims.product(slice_shape)
    coordinates = g.reshape(indices, (count, depth))
    adds = reduction == "add" and data.type.kind is not ElemKind.BOOL
    if depth and (adds or reduction == "none"):
        slices = g.reshape(updates, (count, *slice_shape))
        return g.scatter_data(data, coordinates, slices, cumulative=adds)
    # With one slice to a row, the coordinates become row numbers.
    if depth:
        numbers = g.gather_nd(g.iota(TensorType("int64", indexed)), coordinates)
    else:
        numbers = g.splat(TensorType("int64", [count]), value=0)
    rows = scatter_along(
        g,
        g.reshape(data, (dims.product(indexed), width)),
        g.broadcast_to(g.reshape(numbers, (count, 1)), (count, width)),
        g.reshape(updates, (count, width)),
        0,
        reduction,
    )
    return g.reshape(rows, data.type.shape)


def _scatter_mean(
    g: GuardedBuilder, data: Value, indices: Value, updates: Value, axis: int
) -> Value:
    """The mean of each element and its updates. That of integers is exact, and rounded down."""
    kind = data.type.kind
    if not (kind.is_float or kind.is_integer) or updates.type.kind is not kind:
        raise GlowError(f"there is no mean of {data.type} and {updates.type}")

    def total(own: Value, added: Value) -> Value:
        return g.scatter_elements(own, indices, added, dim=axis, reduction="ADD")

    wide = ElemKind.FLOAT64 if kind.is_float else ElemKind.of(f"{kind.dtype.kind}64")
    data, updates = g.cast(data, wide), g.cast(updates, wide)
    counts = total(g.full_like(data, 1), g.full_like(updates, 1))
    if kind.is_float:
        return g.cast(g.divide(total(data, updates), counts), kind)
    # The sum might overflow, but the sums of the quotients and of the remainders cannot.
    counts_of_updates = g.gather_elements(counts, indices, dim=axis)
    quotients = total(g.divide(data, counts), g.divide(updates, counts_of_updates))
    rest = total(g.remainder(data, counts), g.remainder(updates, counts_of_updates))
    carried = g.divide(g.subtract(rest, floor_modulo(g, rest, counts)), counts)
    return g.cast(g.add(quotients, carried), kind)

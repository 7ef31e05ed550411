"""Operators that write at indices."""

from __future__ import annotations

from typing import Annotated

from glowpy.errors import GlowError
from glowpy.importer.decompositions.checks import coordinate_count, require_shape
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.elementwise import modulo
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

_REDUCTIONS = ("none", "add", "mul", "min", "max", "mean")


@imports("Scatter", since=9)
@imports("ScatterElements", since=11)
def scatter_elements(
    g: OnnxBuilder,
    data: Value,
    indices: Value,
    updates: Value,
    *,
    axis: int = 0,
    reduction: Annotated[str, _REDUCTIONS] = "none",
) -> Value:
    axis = g.axis(axis, data.type.rank)
    if reduction == "mean":
        return _scatter_mean(g, data, indices, updates, axis)
    return g.scatter_elements(data, indices, updates, dim=axis, reduction=reduction.upper())


def _scatter_mean(g: OnnxBuilder, data: Value, indices: Value, updates: Value, axis: int) -> Value:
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
    carried = g.divide(g.subtract(rest, modulo(g, rest, counts)), counts)
    return g.cast(g.add(quotients, carried), kind)


@imports("ScatterND", since=11)
def scatter_nd(
    g: OnnxBuilder,
    data: Value,
    indices: Value,
    updates: Value,
    *,
    reduction: Annotated[str, _REDUCTIONS] = "none",
) -> Value:
    depth, listed = coordinate_count(g, indices), indices.type.shape[:-1]
    indexed, slice_shape = data.type.shape[:depth], data.type.shape[depth:]
    require_shape(g, updates, listed + slice_shape)
    count, width = dims.product(listed), dims.product(slice_shape)
    coordinates = g.reshape(indices, (count, depth))
    if depth and reduction == "none":
        return g.scatter_data(data, coordinates, g.reshape(updates, (count, *slice_shape)))
    # With one slice to a row, the coordinates become row numbers.
    if depth:
        numbers = g.gather_nd(g.iota(TensorType("int64", indexed)), coordinates)
    else:
        numbers = g.splat(TensorType("int64", [count]), value=0)
    rows = scatter_elements(
        g,
        g.reshape(data, (dims.product(indexed), width)),
        g.broadcast_to(g.reshape(numbers, (count, 1)), (count, width)),
        g.reshape(updates, (count, width)),
        reduction=reduction,
    )
    return g.reshape(rows, data.type.shape)


@imports("TensorScatter", since=24)
def tensor_scatter(
    g: OnnxBuilder,
    cache: Value,
    update: Value,
    write_indices: Value | None = None,
    *,
    axis: int = -2,
    mode: Annotated[str, ("linear", "circular")] = "linear",
) -> Value:
    shape, axis = cache.type.shape, g.axis(axis, cache.type.rank)
    if axis == 0:
        raise GlowError("axis must not be 0, which is the batch")
    length = update.type.shape[g.axis(axis, update.type.rank)]
    require_shape(g, update, (*shape[:axis], length, *shape[axis + 1 :]))
    places = positions(g, length, axes_after=1)
    if write_indices is not None:
        places = g.add(g.reshape(write_indices, (shape[0], *[1] * (axis + 1))), places)
    if mode == "circular":
        places = modulo(g, places, g.full_like(places, shape[axis]))
    leading = (
        positions(g, size, axes_after=axis + 1 - own) for own, size in enumerate(shape[:axis])
    )
    coordinates = g.concat(*g.broadcast_together(*leading, places), axis=axis + 1)
    return scatter_nd(g, cache, coordinates, update)

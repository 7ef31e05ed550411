"""Operators that write at indices."""

from __future__ import annotations

from typing import Annotated

from glowpy.errors import GlowError
from glowpy.importer.decompositions.checks import require_shape
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.scattering import scatter_along, scatter_slices
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.elementwise import modulo
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value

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
    return scatter_along(g, data, indices, updates, axis, reduction)


@imports("ScatterND", since=11)
def scatter_nd(
    g: OnnxBuilder,
    data: Value,
    indices: Value,
    updates: Value,
    *,
    reduction: Annotated[str, _REDUCTIONS] = "none",
) -> Value:
    return scatter_slices(g, data, indices, updates, reduction)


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

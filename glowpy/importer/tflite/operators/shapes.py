"""Operators that read, change or fill a shape, and move no data."""

from __future__ import annotations

from glowpy.importer.decompositions.checks import (
    sole,
)
from glowpy.importer.decompositions.ranges import evenly_spaced
from glowpy.importer.decompositions.reshaping import reshaped, squeezed
from glowpy.importer.staging.forms import Deciding, Dims, Ints
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType


@imports("glowpy.Identity", "DENSIFY", as_stored=True)
def identity(g: TfliteBuilder, x: Value) -> Value:
    """A sparse constant is expanded as it is read."""
    return x


@imports("SHAPE", as_stored=True, reads_data=False)
def shape_of(g: TfliteBuilder, x: Value) -> Value:
    return g.dims_tensor(x.shape)


@imports("RANK", as_stored=True, reads_data=False)
def rank_of(g: TfliteBuilder, x: Value) -> Value:
    return g.splat(TensorType("int32", ()), value=x.ndim)


@imports("BROADCAST_ARGS")
def broadcast_shapes(g: TfliteBuilder, a: Dims, b: Dims) -> Value:
    return g.dims_tensor(g.broadcast_shape(a, b))


@imports("RESHAPE", as_stored=True)
def reshape(
    g: TfliteBuilder, x: Value, shape: Dims | None = None, *, new_shape: Ints | None = None
) -> Value:
    """Old files give the shape as an option, in which `[0]` means a scalar."""
    if shape is None or (g.input_tensor(1).static_type.rank == 0 and new_shape):
        shape = () if new_shape in (None, (0,)) else new_shape
    return reshaped(g, x, shape or ())


@imports("SQUEEZE", as_stored=True)
def squeeze(g: TfliteBuilder, x: Value, *, squeeze_dims: Ints = ()) -> Value:
    return squeezed(g, x, squeeze_dims)


@imports("EXPAND_DIMS", as_stored=True)
def expand_dims(g: TfliteBuilder, x: Value, axis: Ints) -> Value:
    at = g.axis(sole("axis", axis), x.ndim + 1)
    return g.reshape(x, (*x.shape[:at], 1, *x.shape[at:]))


@imports("BROADCAST_TO", as_stored=True)
def broadcast_to(g: TfliteBuilder, x: Value, shape: Dims) -> Value:
    return g.broadcast_to(x, shape)


@imports("FILL", as_stored=True)
def fill(g: TfliteBuilder, shape: Dims, value: Value) -> Value:
    return g.broadcast_to(g.reshape(value, ()), shape)


@imports("ZEROS_LIKE", reads_data=False)
def zeros_like(g: TfliteBuilder, x: Value) -> Value:
    return g.full_like(x, 0)


@imports("RANGE")
def arange(g: TfliteBuilder, start: Deciding, limit: Deciding, delta: Deciding) -> Value:
    return evenly_spaced(g, start, limit, delta)

"""Operators that are made from positions: ranges, triangles and one-hot vectors."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.importer.decompositions.checks import shape_of_rank
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.ranges import evenly_spaced
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Deciding, imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


@imports("Range", since=11)
def arange(
    g: OnnxBuilder, start: Deciding, limit: Deciding, delta: Deciding, *, stash_type: int = 1
) -> Value:
    """Floats are computed in float64, which is as precise as any `stash_type` asks."""
    return evenly_spaced(g, start, limit, delta)


@imports("com.microsoft.Range")
def microsoft_range(
    g: OnnxBuilder, start: Deciding, limit: Deciding, delta: Deciding | None = None
) -> Value:
    return arange(g, start, limit, delta or g.full_like(start, 1))


def _diagonal_numbers(g: OnnxBuilder, x: Value) -> Value:
    """How far above the main diagonal each element of the last two axes lies."""
    if x.type.rank < 2:
        raise GlowError(f"the input is {x.type}, but needs rank 2 or more")
    rows, columns = x.type.shape[-2:]
    return g.subtract(positions(g, columns), positions(g, rows, axes_after=1))


@imports("Trilu", since=14)
@imports("com.microsoft.Trilu")
def triangle(g: OnnxBuilder, x: Value, k: Value | None = None, *, upper: bool = True) -> Value:
    diagonals = _diagonal_numbers(g, x)
    bound = g.full_like(diagonals, 0) if k is None else g.reshape(k, ())
    is_kept = g.compare(diagonals, bound, direction="GE" if upper else "LE")
    return g.element_select(g.broadcast_to(is_kept, x.type.shape), x, g.full_like(x, 0))


@imports("EyeLike", since=9, reads_data=False)
def eye_like(g: OnnxBuilder, x: Value, *, dtype: int | None = None, k: int = 0) -> Value:
    shape_of_rank(x, 2)
    diagonals = _diagonal_numbers(g, x)
    ones = g.element_cmp_eq(diagonals, g.full_like(diagonals, k))
    return g.cast(ones, x.type.kind if dtype is None else element_kind(dtype))


@imports("OneHot", since=9)
def one_hot_from_the_start(
    g: OnnxBuilder, indices: Value, depth: Deciding, values: Value, *, axis: int = -1
) -> Value:
    shape, axis = indices.type.shape, g.axis(axis, indices.type.rank + 1)
    spaced = g.reshape(g.cast(indices, ElemKind.INT64), (*shape[:axis], 1, *shape[axis:]))
    classes = positions(g, _class_count(g, depth), axes_after=len(shape) - axis)
    off, on = (take(g, g.reshape(values, [2]), {0: (place, 1, 1)}) for place in (0, 1))
    is_hot = g.compare(spaced, classes, direction="EQ")
    return g.element_select(*g.broadcast_together(is_hot, on, off))


@imports("OneHot", since=11)
def one_hot(
    g: OnnxBuilder, indices: Value, depth: Deciding, values: Value, *, axis: int = -1
) -> Value:
    """A negative index counts from the end."""
    indices = g.cast(indices, ElemKind.INT64)
    from_the_end = g.element_add(indices, g.full_like(indices, _class_count(g, depth)))
    is_negative = g.element_cmp_lt(indices, g.full_like(indices, 0))
    indices = g.element_select(is_negative, from_the_end, indices)
    return one_hot_from_the_start(g, indices, depth, values, axis=axis)


def _class_count(g: OnnxBuilder, depth: Deciding) -> Dim:
    return g.truncated(g.number_in(depth))

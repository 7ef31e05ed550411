"""Operators that are made from positions: ranges, triangles and one-hot vectors."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.importer.decompositions.checks import shape_of_rank
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.float_values import FloatArithmetic, Real
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Deciding, imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


def _step_count(g: OnnxBuilder, start: Dim | Real, limit: Dim | Real, delta: Dim | Real) -> Dim:
    if isinstance(start, Dim) and isinstance(limit, Dim) and isinstance(delta, Dim):
        g.require(Condition(delta, "!=", 0), "delta must not be 0")
        if not isinstance(delta, int) or g.env.is_carried(start, limit):
            return dims.maximum(-dims.floor_div(start - limit, delta), 0)
        distance = limit - start if delta > 0 else start - limit
        return dims.ceil_div(distance, abs(delta)) if g.holds(0, "<=", distance) else 0
    floats = FloatArithmetic(g.env)
    first, last, step = map(floats.convert, (start, limit, delta))
    g.require(floats.compare(step, "==", 0.0).negated(), "delta must not be 0")
    steps = floats.ceil(floats.divide(floats.subtract(last, first), step))
    return dims.maximum(g.truncated(steps), 0)


@imports("Range", since=11)
def arange(
    g: OnnxBuilder, start: Deciding, limit: Deciding, delta: Deciding, *, stash_type: int = 1
) -> Value:
    """Floats are computed in float64, which is as precise as any `stash_type` asks."""
    count = _step_count(g, *(g.number_in(value) for value in (start, limit, delta)))
    kind = start.type.kind
    wide = ElemKind.FLOAT64 if kind.is_float else kind
    first, step = (g.cast(g.reshape(value, ()), wide) for value in (start, delta))
    return g.cast(g.add(g.multiply(positions(g, count, kind=wide), step), first), kind)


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

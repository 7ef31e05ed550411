"""Slices, and numpy's indexing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.core_builder import CoreBuilder
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim, Expr, Shape
from glowpy.types.tensors import as_dim

Cut = tuple[Dim, Dim, int]
"""The start, count and step on one axis."""
_POSITION = int | np.integer | Expr


def take(g: CoreBuilder, x: Value, cuts: Mapping[int, Cut]) -> Value:
    """A slice, given the start, count and step on the axes that are cut."""
    axes = [cuts.get(axis, (0, size, 1)) for axis, size in enumerate(x.type.shape)]
    if axes == [(0, size, 1) for size in x.type.shape]:
        return x
    starts, counts, steps = zip(*axes, strict=True)
    return g.slice(x, x.type.with_shape(counts), starts=starts, steps=steps)


def repeated(g: CoreBuilder, x: Value, axis: int, times: Dim) -> Value:
    """Each entry on the axis several times in a row."""
    before, size, after = x.type.shape[:axis], x.type.shape[axis], x.type.shape[axis + 1 :]
    spaced = g.reshape(x, (*before, size, 1, *after))
    filled = g.broadcast_to(spaced, (*before, size, times, *after))
    return g.reshape(filled, (*before, size * times, *after))


def front(g: CoreBuilder, x: Value, shape: Shape) -> Value:
    """The block of this shape that starts at the first element."""
    if shape == x.type.shape:
        return x
    return g.extract_tensor(x, x.type.with_shape(shape), offsets=(0,) * len(shape))


def index(g: CoreBuilder, x: Value, key: object) -> Value:
    """`x[key]`, in which at most one index is an array."""
    items = [_checked(g, item) for item in (key if isinstance(key, tuple) else (key,))]
    _check_arrays(items)
    cuts: dict[int, Cut] = {}
    gathers: dict[int, Value] = {}
    shape: list[Dim] = []
    axes = enumerate(x.type.shape)
    for item in _without_ellipsis(items, x):
        if item is None:
            shape.append(1)
            continue
        axis, size = next(axes)
        outside = f"the index is outside axis {axis} of {x.type}"
        if isinstance(item, Value):
            gathers[axis] = item
            shape += item.type.shape
        elif isinstance(item, slice):
            cuts[axis] = _cut(g, item, size, outside)
            shape.append(cuts[axis][1])
        else:
            cuts[axis] = (_inside(g, item, size, size - 1, outside), 1, 1)
    x = take(g, x, cuts)
    for axis, indices in reversed(gathers.items()):
        x = g.gather(x, indices, batch_dims=axis)
    return g.reshape(x, shape)


def _checked(g: CoreBuilder, item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, _POSITION) and not isinstance(item, bool):
        return as_dim(item)
    if isinstance(item, list | np.ndarray):
        item = g.constant("indices", item)
    if not isinstance(item, Value) or not item.type.kind.is_integer:
        hint = "use integers, slices, None and ...; `where` applies a mask"
        raise GlowError(f"cannot index with {getattr(item, 'type', item)!r}", hint=hint)
    return item if item.type.dtype in (np.int32, np.int64) else g.astype(item, "int64")


def _check_arrays(items: list[Any]) -> None:
    """Refuses the forms in which numpy pairs indices up, or moves their axes to the front."""
    arrays = [item for item in items if isinstance(item, Value) and item.type.rank]
    picking = [place for place, item in enumerate(items) if isinstance(item, Value | Dim)]
    if len(arrays) > 1 or (arrays and picking[-1] - picking[0] >= len(picking)):
        problem = "only one index may be an array, and any integers must stand next to it"
        raise GlowError(problem, hint="index in two steps, or use `gather_nd`")


def _without_ellipsis(items: list[Any], x: Value) -> list[Any]:
    places = [place for place, item in enumerate(items) if item is ...]
    spare = x.type.rank - sum(item is not None and item is not ... for item in items)
    if spare < 0 or len(places) > 1:
        raise GlowError(f"too many indices for {x.type}")
    at = places[0] if places else len(items)
    return [*items[:at], *[slice(None)] * spare, *items[at + 1 :]]


def _cut(g: CoreBuilder, wanted: slice, size: Dim, outside: str) -> Cut:
    """Integer bounds are clamped as in numpy. Symbolic ones must fit, which keeps sizes simple."""
    step = 1 if wanted.step is None else wanted.step
    if not isinstance(step, int | np.integer) or step == 0:
        raise GlowError(f"a slice's step must be an integer other than 0, not {step!r}")
    step = int(step)
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def place(bound: Any, is_lower: bool) -> Dim:
        """Clamped only on its own side. Past the other, the slice is empty."""
        if bound is None:
            return low if is_lower else high
        if not isinstance(bound, _POSITION):
            hint = "for a window that depends on data, index with `start + g.arange(width)`"
            raise GlowError(f"a slice's bound must be an integer or a size, not {bound}", hint=hint)
        if isinstance(bound := as_dim(bound), Expr):
            return _inside(g, bound, size, high, outside)
        if bound < 0:
            return dims.maximum(size + bound, low) if is_lower else size + bound
        return bound if is_lower else dims.minimum(bound, high)

    start, stop = place(wanted.start, step > 0), place(wanted.stop, step < 0)
    distance = stop - start if step > 0 else start - stop
    if not dims.provably_at_most(0, distance) and _has_symbolic_bound(wanted):
        g.require(Condition(0, "<=", distance), "a slice ends before it starts")
    else:
        distance = dims.maximum(distance, 0)
    count = dims.ceil_div(distance, abs(step))
    return (0, 0, 1) if count == 0 else (start, count, step)


def _has_symbolic_bound(wanted: slice) -> bool:
    return isinstance(wanted.start, Expr) or isinstance(wanted.stop, Expr)


def _inside(g: CoreBuilder, position: Dim, size: Dim, last: Dim, problem: str) -> Dim:
    """A position from 0 to `last`. One that is never positive, but for 0, counts from the end."""
    if position != 0 and dims.provably_at_most(position, 0):
        g.require(Condition(position, "<=", -1), "an index that counts from the end is 0")
        position += size
    g.require(Condition(0, "<=", position), problem)
    g.require(Condition(position, "<=", last), problem)
    return position

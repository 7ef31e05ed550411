"""Padding, with a constant or with the tensor's own elements."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from glowpy.graph.arrays.arithmetic import floor_modulo
from glowpy.graph.broadcasting import BroadcastingBuilder
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType

Margins = Mapping[int, tuple[Dim, Dim]]
"""What is added before and after the elements on each axis."""

_RANK_OF_IMAGES, _LONGEST_GATHERED_AXIS = 4, 1024


def _edge(g: BroadcastingBuilder, places: Value, size: Dim) -> Value:
    return g.min(g.max(places, 0), size - 1)


def _wrap(g: BroadcastingBuilder, places: Value, size: Dim) -> Value:
    return floor_modulo(g, places, g.full_like(places, size))


def _reflect(g: BroadcastingBuilder, places: Value, size: Dim) -> Value:
    period = g.full_like(places, 2 * (size - 1))
    phase = g.remainder(g.element_abs(places), period)
    return g.min(phase, g.subtract(period, phase))


def _symmetric(g: BroadcastingBuilder, places: Value, size: Dim) -> Value:
    phase = _wrap(g, places, 2 * size)
    return g.min(phase, g.subtract(2 * size - 1, phase))


_SOURCES = {"edge": _edge, "wrap": _wrap, "reflect": _reflect, "symmetric": _symmetric}
"""For each mode, the positions that are read for places that may lie outside the axis."""
MODES = ("constant", *_SOURCES)


def filled(g: BroadcastingBuilder, x: Value, margins: Margins, filling: Value) -> Value:
    added = [margins.get(axis, (0, 0)) for axis in range(x.type.rank)]
    shape = tuple(size + sum(both) for size, both in zip(x.type.shape, added, strict=True))
    if shape == x.type.shape:
        return x
    offsets = [before for before, _ in added]
    return g.insert_tensor(g.broadcast_to(filling, shape), x, offsets=offsets)


def continued(g: BroadcastingBuilder, x: Value, margins: Margins, mode: str) -> Value:
    for axis, (before, after) in margins.items():
        if (gained := before + after) != 0:
            size = x.type.shape[axis]
            problem = f"mode={mode!r} cannot continue the empty axis {axis}"
            g.require(Condition(dims.minimum(gained, 1), "<=", size), problem)
            part = partial(_continuation, g, x, axis, mode)
            if x.ndim >= _RANK_OF_IMAGES or dims.provably_at_most(size, _LONGEST_GATHERED_AXIS):
                x = part(-before, size + gained)
            else:  # Indices for all of a signal would take longer to make than a copy.
                x = g.concat(part(-before, before), x, part(size, after), axis=axis)
    return x


def _continuation(
    g: BroadcastingBuilder, x: Value, axis: int, mode: str, start: Dim, length: Dim
) -> Value:
    places = g.add(g.iota(TensorType("int64", [length])), start)
    return g.gather(x, _SOURCES[mode](g, places, x.type.shape[axis]), batch_dims=axis)

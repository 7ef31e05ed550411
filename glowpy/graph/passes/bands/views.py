"""Follows a mask's elements back through the nodes that only move data."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.graph.graph import Graph
from glowpy.ir import generated as ops
from glowpy.ir.shapes.memory import view_start
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim, Shape
from glowpy.types.tensors import inverse_of

QUERIES, KEYS = -2, -1
"""Axes of the scores, which are counted from the end."""


class Index(NamedTuple):
    """A score's position along an axis plus `start`, or with no axis, just `start`."""

    axis: int | None = None
    start: Dim = 0


class View(NamedTuple):
    """For each score, one element of `value`."""

    value: Value
    indices: tuple[Index, ...]

    @classmethod
    def of_mask(cls, mask: Value) -> View:
        axes = enumerate(mask.type.shape, start=-mask.type.rank)
        return cls(mask, tuple(Index(None if size == 1 else axis) for axis, size in axes))

    @property
    def axes(self) -> list[int]:
        """Those of the scores along which it varies, in the order of the value's own."""
        return [index.axis for index in self.indices if index.axis is not None]

    def start_along(self, axis: int) -> Dim:
        return next(index.start for index in self.indices if index.axis == axis)

    def constant(self) -> Array | None:
        """If the value is a constant, all of it along `axes`."""
        data = constant_data(self.value)
        picks: list[Any] = [start if axis is None else slice(None) for axis, start in self.indices]
        if data is None or data.size == 0 or any(isinstance(pick, dims.Expr) for pick in picks):
            return None
        return np.asarray(data[tuple(picks)])

    def build(self, g: Builder, scores: Shape) -> Value:
        """The elements, as a value of the scores' rank that repeats to their shape."""
        value, axes = self.value, self.axes
        shape = tuple(1 if axis is None else scores[axis] for axis, _ in self.indices)
        starts = [start for _, start in self.indices]
        if shape != value.type.shape or set(starts) - {0}:
            value = g.slice(
                value, value.type.with_shape(shape), starts=starts, steps=[1] * len(shape)
            )
        if axes != sorted(axes):
            value = g.reshape(value, (scores[axis] for axis in axes))
            value = g.transpose(value, shuffle=[axes.index(axis) for axis in sorted(axes)])
        every = enumerate(scores, start=-len(scores))
        return g.reshape(value, (size if axis in axes else 1 for axis, size in every))


def at_source(graph: Graph, view: View) -> View:
    """The same elements, in the earliest value that they can be followed to."""
    while (earlier := _earlier(graph, view)) is not None:
        view = earlier
    return view


def _earlier(graph: Graph, view: View) -> View | None:
    indices = view.indices
    match node := graph.producers.get(view.value):
        case ops.Broadcast(src=src):
            sizes = list(zip(src.type.shape, view.value.type.shape, indices, strict=True))
            if all(own in (1, full) for own, full, _ in sizes):
                return View(src, tuple(Index() if own == 1 else index for own, _, index in sizes))
        case ops.Transpose(src=src, shuffle=shuffle):
            return View(src, tuple(indices[axis] for axis in inverse_of(shuffle)))
        case ops.Slice(src=src, starts=starts) if set(node.steps) == {1}:
            moved = zip(indices, starts, strict=True)
            return View(src, tuple(Index(axis, start + by) for (axis, start), by in moved))
        case ops.TensorView():
            return _before_view(graph, node, indices)
        case ops.Gather(data=data) if data.type.rank == view.value.type.size == 1:
            place, size = constant_data(node.indices), data.type.size
            if place is not None and isinstance(size, int) and -size <= place.item() < size:
                return View(data, (Index(None, place.item() % size),))
        case ops.Concat(inputs=parts) if len(indices) == 1 and not view.axes:
            start = indices[0].start
            if isinstance(start, int) and all(part.type.size == 1 for part in parts):
                return View(parts[start], (Index(),))
    return None


def _before_view(graph: Graph, node: ops.TensorView, indices: tuple[Index, ...]) -> View | None:
    """A view may add and drop axes of size 1, and cut the first of the others."""
    own = [pair for pair in zip(node.ty.shape, indices, strict=True) if pair[0] != 1]
    sizes = [size for size in node.src.type.shape if size != 1]
    if len(sizes) == len(own) + 1:
        own.insert(0, (1, Index()))
    if len(sizes) != len(own):
        return None
    inner = zip(sizes[1:], own[1:], strict=True)
    if any(a != b and Condition(a, "==", b) not in graph.requirements for a, (b, _) in inner):
        return None
    if (cut := dims.exact_quotient(view_start(node), dims.product(sizes[1:]))) is None:
        return None
    kept = (Index(axis, start + (0 if n else cut)) for n, (_, (axis, start)) in enumerate(own))
    return View(node.src, tuple(Index() if n == 1 else next(kept) for n in node.src.type.shape))

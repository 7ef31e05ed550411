"""Reads integer tensors as linear functions of a score's query and key."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.graph.passes.bands.views import KEYS, QUERIES, View, at_source
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.shapes.attention import FARTHEST_SHIFT
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

_KINDS = (ElemKind.INT32, ElemKind.INT64)
_MOST_DEPTH = 8


class Linear(NamedTuple):
    """`query * i + key * j + constant + sign * data`, for the query i and the key j."""

    query: int = 0
    key: int = 0
    constant: Dim = 0
    sign: int = 0
    data: View | None = None
    """It is the same for every key. A second such term might overflow where the model does not."""

    def plus(self, other: Linear) -> Linear | None:
        if self.data and other.data:
            return None
        return Linear(
            self.query + other.query,
            self.key + other.key,
            self.constant + other.constant,
            self.sign + other.sign,
            self.data or other.data,
        )

    def negated(self) -> Linear:
        return Linear(-self.query, -self.key, -self.constant, -self.sign, self.data)

    @property
    def varying(self) -> Linear:
        return self._replace(constant=0)

    def build_shift(self, g: Builder, scores: Shape) -> Value | None:
        """All but the constant, as a mask that shifts a band. It must not depend on the key."""
        if self.data is None:
            return None
        shift = Term(g, self.data.build(g, scores)).cast(ElemKind.INT64)
        if self.sign != 1 or self.query:
            shift = shift.clamp(-FARTHEST_SHIFT, FARTHEST_SHIFT) * self.sign
        if self.query:
            shift += Term(g, g.iota(TensorType("int64", (scores[QUERIES], 1)))) * self.query
        return shift.value


def stripes(
    graph: Graph, node: ops.ElementCmpLT | ops.ElementCmpLTE, view: View
) -> tuple[tuple[Linear, ...], bool] | None:
    """Each highest `j - i` before the comparison's result changes, and the result at first."""
    if node.lhs.type.kind not in _KINDS:
        return None
    sides = [view._replace(value=value) for value in (node.lhs, node.rhs)]
    lhs, rhs = (_linear(graph, side) for side in sides)
    is_strict = isinstance(node, ops.ElementCmpLT)
    if lhs and rhs:
        found = _last_diagonal(lhs, rhs, is_strict)
        return found and (found[:1], found[1])
    # A window on both sides is `abs(i - j) <= w`, and `w < abs(i - j)` is its opposite.
    is_opposite, bound = rhs is None, lhs or rhs
    distance = _under_abs(graph, sides[is_opposite])
    if not (bound and distance) or bound.data or distance.data:
        return None
    halves = (distance, distance.negated()) if distance.key < 0 else (distance.negated(), distance)
    low, high = (_last_diagonal(half, bound, is_strict != is_opposite) for half in halves)
    if not (low and high and dims.provably_at_most(low[0].constant + 1, high[0].constant)):
        return None
    return (low[0], high[0]), is_opposite


def _under_abs(graph: Graph, view: View) -> Linear | None:
    view = at_source(graph, view)
    node = graph.producers.get(view.value)
    if not isinstance(node, ops.ElementAbs):
        return None
    return _linear(graph, view._replace(value=node.src))


def _last_diagonal(lhs: Linear, rhs: Linear, is_strict: bool) -> tuple[Linear, bool] | None:
    excess = lhs.plus(rhs.negated())
    if not excess or abs(excess.key) != 1:
        return None
    # With `is_strict` added to the excess, the comparison is `excess <= 0`.
    holds = excess.key == 1
    limit = excess.negated() if holds else excess
    constant = limit.constant + (-is_strict if holds else is_strict - 1)
    follows_queries = QUERIES in limit.data.axes if limit.data else False
    if limit.query != 1 and not follows_queries:
        return None
    return limit._replace(query=limit.query - 1, key=0, constant=constant), holds


def _linear(graph: Graph, view: View, depth: int = _MOST_DEPTH) -> Linear | None:
    view = at_source(graph, view)
    found = _computed(graph, view, depth) if depth else None
    if found and _is_far_from_wrapping(found.constant, view.value.type.kind):
        return found
    return None if KEYS in view.axes else Linear(sign=1, data=view)


def _is_far_from_wrapping(constant: Dim, kind: ElemKind) -> bool:
    return all(abs(number) < kind.limits[1] // 4 for _, number in dims.terms_of(constant))


def _computed(graph: Graph, view: View, depth: int) -> Linear | None:
    def of(operand: Value) -> Linear | None:
        return _linear(graph, view._replace(value=operand), depth - 1)

    if (data := view.constant()) is not None:
        return _fitted(view, data)
    match node := graph.producers.get(view.value):
        case ops.Splat(value=number) if not isinstance(number, float):
            return Linear(constant=number)
        case ops.Iota():
            strides = list(zip(view.indices, view.value.type.strides, strict=True))
            first = sum(start * stride for (axis, start), stride in strides if axis is None)
            return _stepping(view, first, [step for (axis, _), step in strides if axis is not None])
        case ops.ConvertTo(input=src) if src.type.kind is ElemKind.INT32:
            return of(src)
        case ops.ElementAdd() | ops.ElementSub() if (a := of(node.lhs)) and (b := of(node.rhs)):
            return a.plus(b if isinstance(node, ops.ElementAdd) else b.negated())
        case ops.ElementMul() if of(node.rhs) == Linear(constant=1):
            return of(node.lhs)
    return None


def _fitted(view: View, data: Array) -> Linear | None:
    """A constant that rises evenly along each axis, as a folded range does."""
    differences: list[Array] = [
        np.diff(data.astype(np.int64), axis=axis) for axis in range(data.ndim)
    ]
    if any(each.size == 0 or each.min() != each.max() for each in differences):
        return None
    return _stepping(view, int(data.flat[0]), [int(each.flat[0]) for each in differences])


def _stepping(view: View, first: Dim, steps: list[Dim]) -> Linear | None:
    """Given the value's element at position 0 of the view's axes, and its step along each."""
    along = dict(zip(view.axes, steps, strict=True))
    constant = first + sum(view.start_along(axis) * step for axis, step in along.items())
    query, key = along.pop(QUERIES, 0), along.pop(KEYS, 0)
    if set(along.values()) - {0} or isinstance(query, dims.Expr) or isinstance(key, dims.Expr):
        return None
    return Linear(query, key, constant)

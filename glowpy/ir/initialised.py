"""Tracks which elements of a buffer have been written, for the verifier."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim, Sizes

TYPICAL_SIZE = 1 << 16


class _Span(NamedTuple):
    start: Dim
    end: Dim


class Written:
    """Spans of elements, joined where they provably meet.

    They are sorted by where they start at typical sizes, so that an access looks only at its
    neighbours. Every answer is proven for all sizes: the order only decides what is tried.
    """

    def __init__(self, typical: Sizes) -> None:
        self._typical = typical
        self._spans: list[_Span] = []

    def add(self, start: Dim, end: Dim) -> None:
        spans, span = self._spans, _Span(start, end)
        first = last = self._count_up_to(start) if spans else 0
        while first and (joined := _joined(spans[first - 1], span)):
            span, first = joined, first - 1
        while last < len(spans) and (joined := _joined(span, spans[last])):
            span, last = joined, last + 1
        spans[first:last] = [span]

    def conditions_to_cover(self, start: Dim, end: Dim) -> list[Condition] | None:
        """What must hold for these elements to have been written, or None if they have not."""
        if self._spans == [(start, end)]:
            return []
        if count := self._count_up_to(start):
            nearest = self._spans[count - 1]
            if _in_order(nearest.start, start) and _in_order(end, nearest.end):
                return []
        reach, conditions = start, []

        for span in self._spans:
            if _in_order(span.end, reach):
                continue
            if not _in_order(span.start, reach):
                no_gap = Condition(span.start, "<=", reach)
                may_suffice = reach != start and Condition(end, "<=", reach).holds(self._typical)
                if no_gap.is_hopeless or may_suffice:
                    continue
                conditions.append(no_gap)
            reach = dims.maximum(reach, span.end)
        covered = Condition(end, "<=", reach)
        return None if reach == start or covered.is_hopeless else [*conditions, covered]

    def _count_up_to(self, start: Dim) -> int:
        def position(dim: Dim) -> int:
            return dims.evaluate(dim, self._typical)

        return bisect_right(self._spans, position(start), key=lambda span: position(span.start))


def _in_order(a: Dim, b: Dim) -> bool:
    return a == b or dims.provably_at_most(a, b)


def _joined(a: _Span, b: _Span) -> _Span | None:
    for left, right in ((a, b), (b, a)):
        if left.end == right.start:
            return _Span(left.start, right.end)
    if _in_order(a.start, b.end) and _in_order(b.start, a.end):
        return _Span(dims.minimum(a.start, b.start), dims.maximum(a.end, b.end))
    return None

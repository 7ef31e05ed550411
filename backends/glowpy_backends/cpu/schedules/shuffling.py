"""Copies whose source has small strides: interleaving, deinterleaving, reversing and repeating.

Each vector of the result is picked from the few vectors of the source that hold its elements.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from glowpy_backends.cpu.schedules.packing import picked
from glowpy_backends.loops import Buffer, Expr, Span
from glowpy_backends.loops.expressions import shuffle
from glowpy_backends.strided import Axis

_WIDEST_GROUP, _MOST_LOADS_PER_VECTOR = 8, 4


@dataclass(frozen=True)
class Shuffling:
    """How to copy `lanes` groups of elements, which follow each other in the result."""

    lanes: int
    vectors: Sequence[Sequence[int]]
    """For each vector of the result, where its elements are in the source."""
    loads: Sequence[Sequence[int]]
    """For each, where the vectors start that hold them."""

    @classmethod
    def find(cls, groups: Axis, group: Axis, lanes: int) -> Shuffling | None:
        """None unless the strides are known, and a few loads suffice."""
        step, width, stride = groups.src_stride, group.extent, group.src_stride
        if not (isinstance(step, int) and isinstance(width, int) and isinstance(stride, int)):
            return None
        is_dense = groups.dest_stride == width and (width == 1 or group.dest_stride == 1)
        if not is_dense or not 0 < width <= _WIDEST_GROUP or (step == 0 and stride != 1):
            return None
        places = [n * step + column * stride for n in range(lanes) for column in range(width)]
        vectors = [places[start : start + lanes] for start in range(0, len(places), lanes)]
        loads = [_cover(each, lanes, end=max(places) + 1) for each in vectors]
        most = _MOST_LOADS_PER_VECTOR if lanes > _MOST_LOADS_PER_VECTOR else lanes // 2
        return cls(lanes, vectors, loads) if max(map(len, loads)) <= most else None

    def copy(self, dest: Buffer, src: Buffer) -> None:
        for number, (places, starts) in enumerate(zip(self.vectors, self.loads, strict=True)):
            dest[Span(number * self.lanes, self.lanes)] = self._assembled(src, places, starts)

    def _assembled(self, src: Buffer, places: Sequence[int], starts: Sequence[int]) -> Expr:
        if starts[0] < min(map(min, self.vectors)):  # All of the source is less than a vector.
            return picked(src, Span(0, self.lanes, max(places) + 1), tuple(places))
        lanes, vector = self.lanes, None
        for start in starts:
            loaded = src[Span(start, lanes)]
            picks = (
                lanes + place - start if start <= place < start + lanes else lane
                for lane, place in enumerate(places)
            )
            vector = shuffle(loaded if vector is None else vector, loaded, tuple(picks))
        assert vector is not None
        return vector


def _cover(places: Sequence[int], lanes: int, end: int) -> list[int]:
    """The starts of the fewest vectors that hold all the places, and do not pass `end`."""
    starts: list[int] = []
    for place in sorted(places):
        if not starts or place >= starts[-1] + lanes:
            starts.append(min(place, end - lanes))
    return starts

"""Lists of positions: collecting them from a mask, and sorting them by the elements there."""

from __future__ import annotations

from collections.abc import Callable

from glowpy.types.dims import Dim, minimum
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    I32,
    I64,
    Buffer,
    Expr,
    Span,
    Type,
    bit_cast,
    cast,
    equal,
    index,
    intrinsic,
    select,
)
from glowpy_backends.loops.expressions import lane_bits, ramp
from glowpy_backends.loops.types import U64

Key = Callable[[Dim], Expr]
"""The `order_key` for a position."""

CYCLES_PER_SORTED = 50
_DIGIT_BITS = 8
# Up to so many vectors of keys, comparing all pairs is quicker than a radix sort.
_MOST_COMPARED_VECTORS = 16


def key_type(element: Type) -> Type:
    return Type("u", max(element.bits, 32))


def order_key(x: Expr) -> Expr:
    """An unsigned integer that ascends with `x`. The zeros are equal, and NaN is above all."""
    key = key_type(x.type)
    top_bit = 1 << key.bits - 1
    if not x.type.is_float:
        return cast(x, key) ^ (top_bit if x.type.kind == "i" else 0)
    bits = bit_cast(x, key)
    return select(equal(x, x), select(x < 0.0, ~bits, bits | top_bit), key.limits[1])


def count_lanes(mask: Expr) -> Expr:
    return cast(intrinsic("ctpop", cast(lane_bits(mask), U64)), I64)


class Positions:
    """A list that grows in a buffer."""

    def __init__(self, k: KernelBuilder, buffer: Buffer) -> None:
        self._k, self._buffer, self._length = k, buffer, k.allocate("length", I64)
        self._length[0] = 0

    @property
    def length(self) -> Expr:
        return self._length[0]

    def extend(self, span: Span, is_wanted: Expr, room: Dim | None = None) -> None:
        """By up to 64 positions. It takes a step for each wanted one, and none for the others."""
        k, is_wanted = self._k, self._k.let("is_wanted", span.or_else(is_wanted, False))
        pending, first = k.allocate("pending", U64), k.as_index("first", self.length)
        pending[0], count = (
            cast(lane_bits(is_wanted), U64),
            k.as_index("count", count_lanes(is_wanted)),
        )
        end = first + count if room is None else minimum(first + count, room)
        for place in k.range("place", first, end):
            bits = k.let("bits", pending[0])
            lane = cast(intrinsic("ctpop", (bits - 1) & ~bits), I64)
            self._buffer[place] = cast(lane + index(span.start), self._buffer.element)
            pending[0] = bits & (bits - 1)
        self._length[0] = end


def sort(
    k: KernelBuilder, positions: Buffer, spare: Buffer, count: Dim, key: Key, target: Target
) -> None:
    """Stable, and in place. It overwrites as many elements of `spare`."""
    type = key(0).type
    lanes = target.vector_bytes // type.nbytes

    def key_at(place: Dim) -> Expr:
        return k.let("key", key(k.as_index("position", positions[place])))

    with k.when(index(count) <= _MOST_COMPARED_VECTORS * lanes):
        keys = k.allocate("keys", type, _MOST_COMPARED_VECTORS * lanes)
        for place in k.range("place", count):
            keys[place] = key_at(place)
            spare[place] = positions[place]
        ranks = _ranks(k, keys, count, lanes)
        for place in k.range("place", count):
            positions[k.as_index("rank", ranks[place])] = spare[place]
    with k.otherwise():
        differences, first = k.allocate("differences", type), key_at(0)
        differences[0] = 0
        for place in k.range("place", count):
            differences[0] |= key_at(place) ^ first
        for digit in k.range("digit", type.bits // _DIGIT_BITS):
            with k.when(_digit(differences[0], digit) > 0):
                _distribute(k, positions, spare, count, key_at, digit)
                for span in k.spans("vector", count, target.lanes):
                    positions[span] = spare[span]


def _ranks(k: KernelBuilder, keys: Buffer, count: Dim, lanes: int) -> Buffer:
    """For each key, how many others are less, or are equal and come earlier."""
    ranks = k.allocate("ranks", I32, _MOST_COMPARED_VECTORS * lanes)
    for vector in k.range("vector", (count + lanes - 1) // lanes):
        span, rank = Span(vector * lanes, lanes), k.allocate("rank", I32.with_lanes(lanes))
        own = k.let("own", keys[Span(span.start, lanes, count - span.start)])
        places, rank[0] = ramp(cast(index(span.start), I32), lanes), 0
        for place in k.range("place", count):
            is_earlier = cast(index(place), I32) < places
            rank[0] += select(is_earlier, keys[place] <= own, keys[place] < own)
        ranks[span] = rank[0]
    return ranks


def _distribute(
    k: KernelBuilder, positions: Buffer, dest: Buffer, count: Dim, key_at: Key, digit: Dim
) -> None:
    """One pass of a radix sort."""
    starts, total = (
        k.allocate("starts", dest.element, 1 << _DIGIT_BITS),
        k.allocate("total", dest.element),
    )
    for bucket in k.range("bucket", 1 << _DIGIT_BITS):
        starts[bucket] = 0
    for place in k.range("place", count):
        starts[k.as_index("bucket", _digit(key_at(place), digit))] += 1
    total[0] = 0
    for bucket in k.range("bucket", 1 << _DIGIT_BITS):
        size = k.let("size", starts[bucket])
        starts[bucket] = total[0]
        total[0] += size
    for place in k.range("place", count):
        bucket = k.as_index("bucket", _digit(key_at(place), digit))
        free = k.as_index("free", starts[bucket])
        dest[free], starts[bucket] = positions[place], free + 1


def _digit(key: Expr, number: Dim) -> Expr:
    return key >> cast(index(number * _DIGIT_BITS), key.type) & (1 << _DIGIT_BITS) - 1

"""Caches of keys and values that are buffers of a fixed size, or are quantized.

A cache is `[batch, heads, rows, head size]`. A position for each entry is `[batch, 1, 1, 1]`.
"""

from __future__ import annotations

from dataclasses import dataclass

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import require_shape, shape_of_rank
from glowpy.importer.decompositions.packed_rows import unpacked_codes
from glowpy.importer.decompositions.positions import look_up, positions
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


def filled_rows(g: GuardedBuilder, buffer: Value, count: Dim, beams: Value | None) -> Value:
    """The first rows of a buffer. `beams` is `[batch, beams, rows]`, and says whose row each is."""
    entries, _, room, _ = shape_of_rank(buffer, 4)
    for low, high in ((0, count), (count, room)):
        g.require(Condition(low, "<=", high), f"a past of {count} rows does not fit {buffer.type}")
    rows = take(g, buffer, {2: (0, count, 1)})
    if beams is None:
        return rows
    batch, width, _ = shape_of_rank(beams, 3)
    g.require(Condition(batch * width, "==", entries), f"{beams.type} does not fit {buffer.type}")
    # Looking a beam up among all beams checks its range.
    chosen = look_up(g, positions(g, width, axes_after=1), take(g, beams, {2: (0, count, 1)}))
    owners = Term(g, positions(g, batch, axes_after=3)) * width + Term(g, chosen)
    sources = g.broadcast_to(owners.reshape(entries, 1, count, 1).value, rows.type.shape)
    return g.gather_elements(rows, sources, dim=0)


def with_new_rows(g: GuardedBuilder, buffer: Value, extended: Value, filled: Dim) -> Value:
    """The buffer, with the rows of `extended` from `filled` on in their places."""
    total, room = extended.type.shape[2], buffer.type.shape[2]
    g.require(Condition(total, "<=", room), f"{buffer.type} has no room for {total} rows")
    new = take(g, extended, {2: (filled, total - filled, 1)})
    return g.insert_tensor(buffer, new, offsets=(0, 0, filled, 0))


@dataclass(frozen=True)
class WindowCache:
    """Holds the latest rows in order. When it is full, it drops all that are outside the window."""

    g: GuardedBuilder
    room: Dim
    window: int

    def oldest(self, seen: Value) -> Value:
        """The position of the first row, once each entry has seen this many."""
        dropped, excess = self.room - self.window + 1, Term(self.g, seen) - self.room
        return ((excess.at_least(0) + (dropped - 1)) / dropped * dropped).value

    def rows_from(self, extended: Value, start: Value) -> Value:
        """The cache that starts at this row. What follows an entry's last row means nothing."""
        batch, heads, rows, _ = extended.type.shape
        sources = Term(self.g, start) + Term(self.g, positions(self.g, self.room, axes_after=1))
        picked = self.g.broadcast_to(sources.clamp(0, rows - 1).value, (batch, heads, self.room, 1))
        return self.g.gather_nd(extended, picked, batch_dims=2)

    def columns_from(self, bias: Value, start: Value, count: Dim) -> Value:
        """The part of a bias over all positions that belongs to the rows from `start` on."""
        g, (_, heads, queries, length) = self.g, shape_of_rank(bias, 4)
        shape = (start.type.shape[0], heads, queries)
        sources = (Term(g, start) + Term(g, positions(g, count))).clamp(0, length - 1).value
        whole = g.broadcast_to(bias, (*shape, length))
        return g.gather_elements(whole, g.broadcast_to(sources, (*shape, count)), dim=3)


@dataclass(frozen=True)
class CacheFormat:
    """Floats as they are, or symmetric codes. Those of 4 bits are stored in pairs, each plus 8."""

    g: GuardedBuilder
    scale: Value | None = None
    bits: int = 0

    def encoded(self, rows: Value) -> Value:
        if self.scale is None:
            return rows
        g, half = self.g, 2 ** (self.bits - 1)
        steps = Term(g, rows).cast(ElemKind.FLOAT32) / self._scale_for(rows)
        codes = steps.apply(g.element_round).clamp(-half, half - 1)
        if self.bits == 8:
            return codes.cast(ElemKind.INT8).value
        *leading, size = rows.type.shape
        require_shape(g, rows, (*leading, size // 2 * 2), "4-bit codes come in pairs")
        low, high = (Term(g, take(g, codes.value, {3: (n, size // 2, 2)})) + half for n in (0, 1))
        pairs: Term = high * 16 + low
        return pairs.cast(ElemKind.UINT8).value

    def decoded(self, stored: Value) -> Value:
        if self.scale is None:
            return stored
        codes = stored if self.bits == 8 else unpacked_codes(self.g, stored, 4)
        steps = Term(self.g, codes).cast(ElemKind.FLOAT32)
        return ((steps if self.bits == 8 else steps - 8) * self._scale_for(codes)).value

    def _scale_for(self, rows: Value) -> Term:
        assert self.scale is not None
        if self.bits not in (4, 8):
            raise GlowError(f"a quantized cache needs 4 or 8 bits, not {self.bits}")
        scale, (_, heads, _, size) = Term(self.g, self.scale), rows.type.shape
        is_shared = self.g.holds(self.scale.type.size, "==", 1, likely=False)
        return scale.reshape() if is_shared else scale.reshape(heads, 1, size)

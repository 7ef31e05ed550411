"""The memory plan as users see it: where each activation lives, at one set of sizes."""

from __future__ import annotations

import html
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from glowpy.errors import GlowError
from glowpy.runtime.binder import Registers
from glowpy.runtime.plan import ARENA_BYTES, Plan
from glowpy.support.arrays import aligned_size
from glowpy.support.formatting import table

Lifetimes = Sequence[tuple[int, int]]

_LISTED_BUFFERS = 12
_WIDTH, _HEIGHT = 720, 240
_COLOURS = ("#3b82c4", "#5aa9a2", "#7c8fd6", "#4f9fd1")


@dataclass(frozen=True)
class Placement:
    """Bytes of the arena, the buffers that use them in turn, and the instructions they span."""

    buffers: tuple[Any, ...]
    """Values of the IR."""
    offset: int
    size: int
    first: int
    last: int


class MemoryPlan:
    """Prints as a table. Sizes are in bytes, and each buffer's is rounded up to 64."""

    def __init__(
        self,
        lifetimes: Lifetimes,
        offsets: Sequence[int],
        sizes: Sequence[int],
        buffers: Callable[[], Sequence[tuple[Any, ...]]],
    ) -> None:
        """`buffers` is lazy, since only the compiler knows them."""
        self._lifetimes, self._offsets, self._buffers = lifetimes, offsets, buffers
        self._sizes = list(map(aligned_size, sizes))
        self.size: int = max(map(operator.add, offsets, self._sizes), default=0)
        """The size of the arena."""

    @cached_property
    def lower_bound(self) -> int:
        """The most bytes that are live at once. Buffers that share memory in place count once."""
        return peak_of(self._lifetimes, self._sizes)[0]

    @cached_property
    def placements(self) -> list[Placement]:
        slots = zip(self._buffers(), self._offsets, self._sizes, self._lifetimes, strict=True)
        return [Placement(buffers, offset, size, *life) for buffers, offset, size, life in slots]

    def __reduce__(self) -> tuple[Any, ...]:
        buffers = list(self._buffers()).copy
        return MemoryPlan, (self._lifetimes, self._offsets, self._sizes, buffers)

    def __str__(self) -> str:
        rows = [("offset", "bytes", "live", "buffers")]
        for p in self.placements:
            buffers = " -> ".join(f"{buffer}: {buffer.type}" for buffer in p.buffers)
            rows.append((f"{p.offset:,}", f"{p.size:,}", f"{p.first}-{p.last}", buffers))
        total = f"arena: {self.size:,} bytes, lower bound: {self.lower_bound:,}"
        return f"{table('>>><', rows)}\n{total}"

    def __repr__(self) -> str:
        return f"<MemoryPlan: {self.size:,} bytes, lower bound {self.lower_bound:,}>"

    def _repr_html_(self) -> str:
        return _drawing(self)


def memory_plan_of(
    plan: Plan, registers: Registers, buffers: Callable[[], Sequence[tuple[Any, ...]]]
) -> MemoryPlan:
    arena = plan.arena
    offsets = registers[arena.first_offset : arena.first_offset + len(arena.sizes)]
    return MemoryPlan(arena.lifetimes, offsets, [registers[n] for n in arena.sizes], buffers)


def over_limit(plan: Plan, registers: Registers, limit: int) -> GlowError:
    """The error for an arena that is too large, with the buffers at its peak."""
    arena = plan.arena
    sizes = [aligned_size(registers[number]) for number in arena.sizes]
    bound, peak = peak_of(arena.lifetimes, sizes)
    live = [slot for slot, (first, last) in enumerate(arena.lifetimes) if first <= peak <= last]
    live.sort(key=lambda slot: -sizes[slot])
    listed = [f"{arena.labels[slot]} ({sizes[slot]:,})" for slot in live[:_LISTED_BUFFERS]]
    listed += [f"{len(live) - len(listed)} more"] if len(live) > len(listed) else []
    return GlowError(
        f"the arena needs {registers[ARENA_BYTES]:,} bytes, over the limit of {limit:,}; "
        f"{bound:,} are live at this peak, in {', '.join(listed)}",
        plan.instructions.get(peak),
        "raise memory_limit, or pass smaller inputs",
    )


def peak_of(lifetimes: Lifetimes, sizes: Sequence[int]) -> tuple[int, int]:
    """The most bytes that are live at once, and an instruction at which they are."""
    slots = list(zip(lifetimes, sizes, strict=True))
    starts = [(first, size) for (first, _), size in slots]
    events = sorted(starts + [(last + 1, -size) for (_, last), size in slots])
    live = accumulate(change for _, change in events)
    return max(zip(live, (position for position, _ in events), strict=True), default=(0, 0))


def _drawing(plan: MemoryPlan) -> str:
    """Offset against time, with a dashed line at the lower bound."""
    across = _WIDTH / (1 + max((p.last for p in plan.placements), default=0))
    up = _HEIGHT / (1.05 * plan.size or 1)
    shapes = []
    for number, p in enumerate(plan.placements):
        label = " -> ".join(f"{buffer}: {buffer.type}" for buffer in p.buffers)
        shapes.append(
            f'<rect x="{p.first * across:.2f}" y="{_HEIGHT - (p.offset + p.size) * up:.2f}" '
            f'width="{(p.last + 1 - p.first) * across:.2f}" height="{p.size * up:.2f}" '
            f'fill="{_COLOURS[number % len(_COLOURS)]}">'
            f"<title>{html.escape(label)} ({p.size:,} bytes)</title></rect>"
        )
    bound = _HEIGHT - plan.lower_bound * up
    shapes.append(f'<path d="M0 {bound:.2f} H{_WIDTH}" stroke="#d1495b" stroke-dasharray="6 4"/>')
    return (
        f'<figure><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" style="max-width: {_WIDTH}px">'
        f"{''.join(shapes)}</svg><figcaption>Offset against time. The arena is {plan.size:,} "
        f"bytes, and the lower bound {plan.lower_bound:,}.</figcaption></figure>"
    )

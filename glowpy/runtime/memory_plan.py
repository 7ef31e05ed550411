"""The memory plan: where each activation lives, at one set of sizes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from glowpy.compiler.allocator.liveness import Slot, peak_of
from glowpy.errors import GlowError
from glowpy.ir.function import Function
from glowpy.ir.value import Value
from glowpy.support.formatting import table

_LISTED_BUFFERS = 12


@dataclass(frozen=True)
class Placement:
    """Bytes of the arena, the buffers that use them in turn, and the instructions they span."""

    buffers: tuple[Value, ...]
    offset: int
    size: int
    first: int
    last: int


class MemoryPlan:
    """Prints as a table. Sizes are in bytes, and each buffer's is rounded up to 64."""

    def __init__(self, slots: Sequence[Slot], offsets: Sequence[int], sizes: Sequence[int]) -> None:
        self._slots, self._sizes = slots, sizes
        self.offsets = offsets
        """Of each slot, in the allocator's order."""
        self.size: int = max(map(operator.add, offsets, sizes), default=0)
        """The size of the arena."""

    @cached_property
    def lower_bound(self) -> int:
        """The most bytes that are live at once. Buffers that share memory in place count once."""
        return peak_of(self._slots, self._sizes)[0]

    @cached_property
    def placements(self) -> list[Placement]:
        return [
            Placement(tuple(slot.buffers), offset, size, slot.first, slot.last)
            for slot, offset, size in zip(self._slots, self.offsets, self._sizes, strict=True)
        ]

    def check_limit(self, limit: int, function: Function) -> None:
        if self.size <= limit:
            return
        _, peak = peak_of(self._slots, self._sizes)
        live = [p for p in self.placements if p.first <= peak <= p.last]
        live.sort(key=lambda placement: -placement.size)
        listed = [
            f"{' -> '.join(map(str, p.buffers))} ({p.size:,})" for p in live[:_LISTED_BUFFERS]
        ]
        listed += [f"{len(live) - len(listed)} more"] if len(live) > len(listed) else []
        raise GlowError(
            f"the arena needs {self.size:,} bytes, over the limit of {limit:,}; "
            f"{self.lower_bound:,} are live at this peak, in {', '.join(listed)}",
            function.instructions[peak],
            "raise memory_limit, or pass smaller inputs",
        )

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
        from glowpy.runtime.memory_drawing import draw  # It needs this class.

        return draw(self)

"""Records when, and on which thread, each chunk of each kernel call ran."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from glowpy.runtime import dispatch
from glowpy.runtime.binder import Registers
from glowpy.runtime.plan import CHUNKS, Plan
from glowpy.support.arrays import Array
from glowpy.support.context import setting
from glowpy.support.system import clock, nanoseconds_of, read_clock
from glowpy.types.dims import Sizes

if TYPE_CHECKING:
    from glowpy.runtime.memory_plan import MemoryPlan

traces: ContextVar[list[Trace] | None] = ContextVar("traces", default=None)


@contextmanager
def tracing() -> Iterator[list[Trace]]:
    """Within the block, each plan that this thread runs appends its trace to the list."""
    collected: list[Trace] = []
    with setting(traces, collected):
        yield collected


def prolong_last_event(trace: int) -> None:
    """Let the last event of the trace at this address end now."""
    words = ctypes.cast(trace, ctypes.POINTER(ctypes.c_int64))
    end = dispatch.FIRST_EVENT + dispatch.EVENT_WORDS * words[dispatch.EVENT_COUNT]
    words[end - 2], words[end - 1] = read_clock()


class Trace:
    """One run of one plan."""

    def __init__(
        self,
        plan: Plan,
        lowered: Callable[[], Any],
        sizes: Sizes,
        memory: MemoryPlan,
        registers: Registers,
    ) -> None:
        self.plan, self.lowered, self.sizes, self.memory = plan, lowered, sizes, memory
        self.registers = registers[:]
        words = dispatch.FIRST_EVENT + dispatch.EVENT_WORDS * registers[CHUNKS]
        self._words = np.zeros(words, np.int64)
        self._words[[dispatch.CLOCK, dispatch.CLOCK_ID]] = clock()
        self.address = self._words.ctypes.data

    @property
    def events(self) -> Array:
        """A row for each call of a kernel: its step, its worker, its start and its end.

        Times are in nanoseconds on the monotonic clock.
        """
        rows = self._words[dispatch.FIRST_EVENT :].reshape(-1, dispatch.EVENT_WORDS)
        rows = rows[: self._words[dispatch.EVENT_COUNT]]
        return np.column_stack([rows[:, :2], nanoseconds_of(rows[:, 2::2], rows[:, 3::2])])

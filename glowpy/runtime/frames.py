"""Call frames: the words through which the dispatch loop finds one call's buffers."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from glowpy.codegen.primitives import WORD
from glowpy.runtime import dispatch
from glowpy.runtime.binder import Binding
from glowpy.runtime.plan import (
    ARENA_BASE,
    ARENA_BYTES,
    ARGUMENTS_BASE,
    ARGUMENTS_END,
    FIRST_ARGUMENT,
    FIRST_BUFFER_BASE,
    Plan,
)
from glowpy.support.arrays import Array, aligned_empty


class FrameLayout(NamedTuple):
    """The word at which each group of buffer addresses starts in a plan's frame."""

    constants: int
    states: int
    inputs: int
    outputs: int
    end: int
    argument_words: int
    """The size of the block that receives each kernel's arguments in turn."""

    @classmethod
    def of(cls, plan: Plan) -> FrameLayout:
        groups = plan.constants, plan.states, plan.inputs, plan.outputs
        starts = accumulate(map(len, groups), initial=dispatch.BASES + FIRST_BUFFER_BASE)
        counts = plan.steps[:, ARGUMENTS_END] - plan.steps[:, FIRST_ARGUMENT]
        return cls._make([*starts, int(counts.max(initial=0))])


class Frame:
    """The private memory of one call. It is reused by the next call, with its arena."""

    def __init__(self, plan: Plan, header: int, held: Sequence[Array]) -> None:
        """`header` is the linked plan's address. `held` has the constants and then the states."""
        self.layout = layout = FrameLayout.of(plan)
        passed = layout.end - layout.inputs
        self.words = words = (ctypes.c_int64 * (layout.end + passed))()
        self.address = ctypes.addressof(words)
        self.binding: Binding | None = None
        self._arena = np.empty(0, np.uint8)
        self.arguments = aligned_empty([layout.argument_words], np.int64)
        words[dispatch.PLAN] = header
        words[dispatch.FIRST_PASSED], words[dispatch.PASSED] = layout.inputs, passed
        words[dispatch.BASES + ARGUMENTS_BASE] = self.arguments.ctypes.data
        words[layout.constants : layout.inputs] = [array.ctypes.data for array in held]
        self.set_call = self._setter(dispatch.BOARD, 4)
        self.set_states = self._setter(layout.states, len(plan.states))
        self.set_arrays = self._setter(layout.end, passed)

    def _setter(self, first: int, count: int) -> Callable[..., None]:
        """A function that writes these words, several times faster than assigning to them."""
        return partial(struct.Struct(f"{count}q").pack_into, self.words, WORD * first)

    def prepare(self, binding: Binding) -> None:
        """Switch to this binding, and grow the arena if it needs more."""
        if self._arena.size < (needed := binding.registers[ARENA_BYTES]):
            # Lengths tend to creep up, and each new arena has to fault all its pages in again.
            self._arena = aligned_empty([max(needed, self._arena.size * 5 // 4)], np.uint8)
            self.words[dispatch.BASES + ARENA_BASE] = self._arena.ctypes.data
        self.follow(binding)

    def follow(self, binding: Binding) -> None:
        self.words[dispatch.REGISTERS] = ctypes.addressof(binding.registers)
        self.binding = binding

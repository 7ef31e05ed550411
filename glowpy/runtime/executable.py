"""A function that is ready to run."""

from __future__ import annotations

import ctypes
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache, partial

import numpy as np

from glowpy.codegen.jit import compile_words
from glowpy.codegen.native import NativeCode
from glowpy.compiler.backend import Backend, Launch
from glowpy.compiler.constants import resident
from glowpy.errors import GlowError, located
from glowpy.ir.function import Function
from glowpy.ir.generated import Touch
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import is_bookkeeping
from glowpy.ir.value import Storage, Value
from glowpy.runtime import dispatch
from glowpy.runtime.callbacks import Callback
from glowpy.runtime.outputs import SMALLEST_RECYCLED_BYTES, OutputMemory
from glowpy.runtime.plan import Binding, Plan
from glowpy.runtime.pool import board_for
from glowpy.runtime.tracing import Trace, prolong_last_event, traces
from glowpy.support.arrays import Array, LentArray, aligned_empty
from glowpy.support.forking import fork_safe
from glowpy.support.mapped_files import aligned_copy
from glowpy.support.progress import map_with_progress
from glowpy.types.dims import Sizes


class Executable:
    """Holds a lowered function's kernels, constants and state. Threads may call it at once."""

    def __init__(
        self,
        function: Function,
        backend: Backend,
        threads: int,
        typical: Sizes,
        memory_limit: int | None,
    ) -> None:
        def launches(op: Instruction) -> list[tuple[Instruction, Launch]]:
            with located(op):
                return [(op, launch) for launch in backend.launches(op)]

        self.function = function
        self._requirements = function.verify()
        work = [op for op in function if not is_bookkeeping(op) and not isinstance(op, Touch)]
        found = map_with_progress(launches, work, "Compiling kernels")
        self.plan = Plan(function, [pair for pairs in found for pair in pairs], threads, typical)
        self._held = [_contents(value) for value in self.plan.held]
        self._threads = threads
        self._memory_limit = memory_limit
        self._loop = _dispatch_loop()
        self._output_dtypes = [value.type.dtype for value in function.outputs]
        self._output_memory = list(map(OutputMemory, self._output_dtypes))
        self._idle_frames: list[Frame] = []
        self._turn = fork_safe(threading.RLock()) if function.stored_as(Storage.STATE) else None

    def bind(self, sizes: Sizes) -> Binding:
        self._requirements.check(sizes)
        binding = self.plan.bind(sizes)
        if self._memory_limit is not None:
            binding.memory.check_limit(self._memory_limit, self.function)
        return binding

    def run(self, binding: Binding, inputs: Sequence[Array]) -> list[Array]:
        """`inputs` must be dense, aligned numpy arrays of the types that were bound."""
        try:
            frame = self._idle_frames.pop()
        except IndexError:
            frame = Frame(self.plan, self._held)
        try:
            if binding.largest_output < SMALLEST_RECYCLED_BYTES:
                outputs = list(map(np.empty, binding.output_shapes, self._output_dtypes))
            else:
                outputs = list(map(OutputMemory.empty, self._output_memory, binding.output_shapes))
            if frame.binding is not binding:
                frame.prepare(binding)
        except (MemoryError, ValueError) as error:
            raise GlowError(f"there is not enough memory for this call: {error}") from None
        try:
            self._call(frame, binding, inputs, outputs)
        finally:
            self._idle_frames.append(frame)
        return outputs

    def states(self) -> dict[Value, Array]:
        """A copy of what each state holds between two calls."""
        held = zip(self.plan.held, self._held, strict=True)
        with self._turn or nullcontext():
            return {value: now.copy() for value, now in held if value.storage is Storage.STATE}

    def _call(
        self, frame: Frame, binding: Binding, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> None:
        board = board_for(self._threads) if binding.is_parallel else 0
        trace = 0 if (collected := traces.get()) is None else self._trace(binding, collected)
        frame.set_call(board, trace)
        frame.set_arrays(*map(id, inputs), *map(id, outputs))
        if self._turn is None:
            self._run_bursts(frame, binding)
        else:
            with self._turn:
                self._run_bursts(frame, binding)

    def _run_bursts(self, frame: Frame, binding: Binding) -> None:
        for begin, end in binding.bursts:
            while status := self._loop.call(frame.address, begin, end, 0):
                begin = self._attend(frame, status)

    def _trace(self, binding: Binding, collected: list[Trace]) -> int:
        collected.append(Trace(self.plan, binding))
        return collected[-1].address

    def _attend(self, frame: Frame, status: int) -> int:
        """The loop stopped at a step that failed, or that Python does. Returns the next one."""
        step: int = frame.words[dispatch.LAST_STEP]
        op, launch = self.plan.launches[step]
        if not isinstance(launch.code, Callback):
            types = ", ".join(f"{value} is {value.type}" for value in dict.fromkeys(op.reads))
            raise GlowError(f"{launch.explain(status)} ({types})", op)
        launch.code.call(frame.arguments)
        if trace := frame.words[dispatch.TRACE]:
            prolong_last_event(trace)
        return step + 1


class Frame:
    """What one call needs to itself. It is kept for the next call, arena and all."""

    def __init__(self, plan: Plan, held: Sequence[Array]) -> None:
        first_held, passed = dispatch.BASES + dispatch.FIRST_BUFFER_BASE, len(plan.passed)
        first_passed = first_held + len(held)
        self.words = words = (ctypes.c_int64 * (first_passed + 2 * passed))()
        self.address = ctypes.addressof(words)
        self.binding: Binding | None = None
        self._arena = np.empty(0, np.uint8)
        self.arguments = aligned_empty([plan.most_slots], np.int64)
        words[dispatch.FIRST_PASSED], words[dispatch.PASSED] = first_passed, passed
        words[dispatch.BASES + dispatch.ARGUMENTS_BASE] = self.arguments.ctypes.data
        words[first_held:first_passed] = [array.ctypes.data for array in held]
        self.set_call = self._setter(dispatch.BOARD, 2)
        self.set_arrays = self._setter(first_passed + passed, passed)

    def _setter(self, first: int, count: int) -> Callable[..., None]:
        """Several times faster than assigning to the words."""
        return partial(struct.Struct(f"{count}q").pack_into, self.words, dispatch.WORD * first)

    def prepare(self, binding: Binding) -> None:
        if self._arena.size < binding.memory.size:
            # Lengths tend to creep up, and each new arena has to fault all its pages in again.
            room = max(binding.memory.size, self._arena.size * 5 // 4)
            self._arena = aligned_empty([room], np.uint8)
        self.words[dispatch.BASES + dispatch.ARENA_BASE] = self._arena.ctypes.data
        self.follow(binding)

    def follow(self, binding: Binding) -> None:
        self.words[dispatch.STEPS : dispatch.FIRST_PASSED] = list(binding.header)
        self.binding = binding


def _contents(value: Value) -> Array:
    where = f"{value.storage.value} {value}"
    if value.data is None:
        raise GlowError(
            "its data was elided from the text", where, "write it with dump(constants=True)"
        )
    if (value.data.dtype, value.data.shape) != (value.type.dtype, value.type.shape):
        raise GlowError(f"its data does not have the type {value.type}", where)
    if value.storage is Storage.STATE:
        return value.data if isinstance(value.data, LentArray) else aligned_copy(value.data)
    # The function outlives the compilation, so it must not go on pointing into a mapped file.
    value.data = resident(value.data)
    return value.data


@cache
def _dispatch_loop() -> NativeCode:
    return compile_words(dispatch.run_steps)

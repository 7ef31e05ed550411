"""A function as a table of kernel calls, and that table filled in for one set of sizes."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from glowpy.codegen.primitives import FLUSHING_MODE, IEEE_MODE
from glowpy.compiler.allocator.search import Allocator
from glowpy.compiler.backend import Argument, Launch
from glowpy.errors import GlowError
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions
from glowpy.ir.value import Storage, Value
from glowpy.runtime import dispatch
from glowpy.runtime.memory_plan import MemoryPlan
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Dim, Sizes
from glowpy.types.tensors import check_size

# In cycles: the least work that repays handing it to another thread, and the most that is done
# without returning to Python, which must run to hear Ctrl-C.
_CHUNK_COST = 12_000
_BURST_COST = 500_000_000
_CHUNKS_PER_THREAD = 16


@dataclass(frozen=True)
class Binding:
    """A plan at one set of sizes. It is never written, so concurrent calls share it."""

    header: tuple[int, int, int]
    """The addresses of the steps, the slots and their bases."""
    tables: tuple[Array, ...]
    bursts: Sequence[tuple[int, int]]
    is_parallel: bool
    most_chunks: int
    sizes: Sizes
    memory: MemoryPlan
    output_shapes: Sequence[tuple[int, ...]]
    largest_output: int
    """In bytes."""


class Plan:
    """All that does not depend on sizes. Binding evaluates numbers, and generates nothing."""

    def __init__(
        self,
        function: Function,
        launches: Sequence[tuple[Instruction, Launch]],
        threads: int,
        typical: Sizes,
    ) -> None:
        self.function = function
        self.launches = launches
        self.allocator = Allocator(function, typical)
        self.held = [v for v in function.declared if v.storage in (Storage.CONSTANT, Storage.STATE)]
        self.passed = function.inputs + function.outputs
        """The buffers outside the arena are the held ones and then these, by their bases."""
        self._threads = threads
        self._regions = Regions(function.instructions)
        outside = self.held + self.passed
        self._base_of = {v: base for base, v in enumerate(outside, dispatch.FIRST_BUFFER_BASE)}
        self._output_types = [value.type for value in function.outputs]
        self._output_bytes = {type.nbytes for type in self._output_types}
        sized = (*self.passed, *(v for slot in self.allocator.slots for v in slot.buffers))
        self._symbolic = {v.type: v for v in reversed(sized) if not v.type.is_static}
        self._numbers: dict[Dim, int] = {}
        # Counted from 1, so that 0 can stand for an address outside the arena.
        self._place_of = {
            v: n for n, slot in enumerate(self.allocator.slots, 1) for v in slot.buffers
        }

        slots: list[tuple[int, int, int]] = []
        steps: list[tuple[int, ...]] = []
        for _, launch in launches:
            block = self._block(launch.arguments)
            mode = FLUSHING_MODE if launch.flushes_subnormals else IEEE_MODE
            sizes = self._number(launch.items), self._number(launch.cost)
            steps.append((launch.code.address, len(slots), len(block), mode, *sizes))
            slots += block
        self._steps = np.array(steps, np.int64).reshape(-1, dispatch.STEP_WORDS)
        self._slots = np.array(slots, np.int64).reshape(-1, 3).T.copy()
        self.most_slots = int(self._steps[:, dispatch.SLOT_COUNT].max(initial=0))
        # From the first write of a state on, the loop runs to the end, or Ctrl-C could tear it.
        updates = (step for step, (op, _) in enumerate(launches) if self._writes_state(op))
        self._interruptible_steps = next(updates, len(launches)) + 1

    def bind(self, sizes: Sizes, offsets: Sequence[int] = ()) -> Binding:
        """`offsets` puts the allocator's slots elsewhere than it would."""
        memory, evaluate = self.allocator.plan(sizes), dims.Evaluator(sizes)
        for type, value in self._symbolic.items():
            try:
                check_size(tuple(map(evaluate, type.shape)), type.kind.itemsize)
            except GlowError as error:  # `located` would cost more than the check.
                raise GlowError(error.problem, value) from None
        try:
            numbers = np.array(list(map(evaluate, self._numbers)), np.int64)
            starts = np.array([0, *(offsets or memory.offsets)], np.int64)
        except OverflowError:
            raise GlowError("the tensors are too large to address") from None
        bases, number_of_slot, place_of_slot = self._slots
        slots = numbers[number_of_slot] + starts[place_of_slot]

        steps = self._steps.copy()
        items, costs = numbers[steps[:, dispatch.ITEMS]], numbers[steps[:, dispatch.CHUNKS]]
        most_chunks = self._threads * _CHUNKS_PER_THREAD if self._threads > 1 else 1
        steps[:, dispatch.ITEMS] = items
        steps[:, dispatch.CHUNKS] = np.minimum(np.minimum(items, costs // _CHUNK_COST), most_chunks)
        cuts = _burst_starts(costs[: self._interruptible_steps].tolist())
        chunks = steps[:, dispatch.CHUNKS].tolist()
        return Binding(
            header=(steps.ctypes.data, slots.ctypes.data, bases.ctypes.data),
            tables=(steps, slots, bases),
            bursts=list(zip([0, *cuts], [*cuts, len(steps)], strict=True)),
            is_parallel=max(chunks, default=0) > 1,
            most_chunks=sum(chunks) + len(chunks),
            sizes=sizes,
            memory=memory,
            output_shapes=[tuple(map(evaluate, type.shape)) for type in self._output_types],
            largest_output=max(map(evaluate, self._output_bytes), default=0),
        )

    def _writes_state(self, op: Instruction) -> bool:
        return any(self._regions[value].buffer.storage is Storage.STATE for value in op.writes)

    def _block(self, arguments: Sequence[Argument]) -> list[tuple[int, int, int]]:
        """A launch's slots, each as its base, its number and its place. Tables come last."""
        block: list[tuple[int, int, int]] = []
        tables: list[Dim | float] = []
        for argument in arguments:
            if isinstance(argument, Value):
                block.append(self._address(argument))
            elif isinstance(argument, tuple):
                start = dispatch.WORD * (len(arguments) + len(tables))
                block.append((dispatch.ARGUMENTS_BASE, self._number(start), 0))
                tables += argument
            else:
                block.append((dispatch.NO_BASE, self._number(argument), 0))
        return block + [(dispatch.NO_BASE, self._number(entry), 0) for entry in tables]

    def _address(self, value: Value) -> tuple[int, int, int]:
        region = self._regions[value]
        start = self._number(region.start * value.type.kind.itemsize)
        if region.buffer.storage is not Storage.ACTIVATION:
            return self._base_of[region.buffer], start, 0
        return dispatch.ARENA_BASE, start, self._place_of[region.buffer]

    def _number(self, number: Dim | float) -> int:
        """Where the number will be among the distinct ones that binding evaluates."""
        word: Dim = (
            struct.unpack("q", struct.pack("d", number))[0] if isinstance(number, float) else number
        )
        return self._numbers.setdefault(word, len(self._numbers))


def _burst_starts(costs: list[int]) -> list[int]:
    """The steps before which the loop returns to Python."""
    if sum(costs) < _BURST_COST:
        return []
    bursts = [spent // _BURST_COST for spent in accumulate(costs)]
    return [step for step, (a, b) in enumerate(pairwise(bursts), start=1) if a != b]

"""Binds a plan to the shapes of a call, by its compiled size program."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, chain, pairwise, starmap
from operator import itemgetter
from typing import TypeAlias, TypeVar

from glowpy.codegen.primitives import WORD
from glowpy.errors import GlowError, located
from glowpy.runtime.carried import check_with_capacity
from glowpy.runtime.plan import FIRST_EXTENT, IS_PARALLEL, KERNEL, MISFIT, ZERO, Plan
from glowpy.support.arrays import Array, address_of
from glowpy.types.dims import Evaluator, Sizes
from glowpy.types.tensors import check_size

Address = TypeVar("Address")

_LARGEST_ESTIMATE = 2**60

Registers: TypeAlias = "ctypes.Array[ctypes.c_int64]"


class Binding:
    """A plan at one set of sizes. It is never written, so concurrent calls share it."""

    __slots__ = ("is_parallel", "largest_output", "output_shapes", "registers")

    def __init__(
        self,
        registers: Registers,
        is_parallel: bool,
        output_shapes: Sequence[tuple[int, ...]],
        largest_output: int,
    ) -> None:
        """`largest_output` is in bytes."""
        self.registers, self.is_parallel = registers, is_parallel
        self.output_shapes, self.largest_output = output_shapes, largest_output


def plan_header(
    plan: Plan, steps: Array, place: Callable[[Array], Address], last_pause: int, threads: int
) -> list[Address | int]:
    """The words through which `binding` and `dispatch` read a plan, in the order of their names.

    `steps` are the plan's with their kernels filled in, and `place` gives a table's address.
    """
    operations, arena = plan.sizes.operations, plan.arena
    return [
        *(place(operations), len(operations), place(arena.table), arena.first_offset),
        *(place(steps), len(steps), place(plan.arguments), last_pause, threads),
    ]


class Binder:
    """Links a plan's kernels, and computes its sizes for given input shapes."""

    def __init__(self, plan: Plan, threads: int) -> None:
        self._plan = plan
        self._steps = steps = plan.steps.copy()
        steps[:, KERNEL] = [kernel.address for kernel in plan.kernels]
        header = plan_header(plan, steps, address_of, plan.last_pause, threads)
        self._header = (ctypes.c_int64 * len(header))(*header)
        self.address = ctypes.addressof(self._header)
        self._bind, self._lay_out = map(plan.runtime.linked().function, ("bind", "lay_out"))
        self._registers = ctypes.c_int64 * (len(plan.sizes.registers) // WORD)
        # A new shape finds Python's caches cold, so each step of `bind` is one call into C.
        extents = struct.Struct(f"{sum(type.rank for type in plan.inputs)}q")
        self._write_extents = extents.pack_into
        wanted = (*chain(*plan.output_shapes), IS_PARALLEL, ZERO, *plan.output_bytes)
        self._read_results = itemgetter(*wanted)
        ends = list(accumulate(map(len, plan.output_shapes), initial=0))
        self._shape_spans, self._first_other = list(starmap(slice, pairwise(ends))), ends[-1]

    def bind(self, extents: Sequence[int]) -> Binding | None:
        """Bind to the inputs' concatenated shapes. None if they break a type or a guard."""
        registers = self._registers.from_buffer_copy(self._plan.sizes.registers)
        self._write_extents(registers, WORD * FIRST_EXTENT, *extents)
        status = self._bind(self.address, ctypes.addressof(registers), 0, 0)
        if status == MISFIT or (status and not self._bind_exactly(registers, extents)):
            return None
        return self.binding_of(registers)

    def binding_of(self, registers: Registers) -> Binding:
        results, other = self._read_results(registers), self._first_other
        shapes = [results[span] for span in self._shape_spans]
        return Binding(registers, results[other] != 0, shapes, max(results[other + 1 :]))

    def sizes_in(self, registers: Registers) -> dict[str, int]:
        return {name: registers[number] for name, number in self._plan.sizes.symbols.items()}

    def estimate(self, sizes: Sizes) -> Registers:
        """The registers at hypothetical sizes, with no guard or requirement checked."""
        registers = self._registers.from_buffer_copy(self._plan.sizes.registers)
        values = self._evaluated(sizes).items()
        self._fill(registers, {number: min(value, _LARGEST_ESTIMATE) for number, value in values})
        return registers

    def _bind_exactly(self, registers: Registers, extents: Sequence[int]) -> bool:
        """The slow path in Python's integers: it explains a failure, or survives an overflow."""
        program, sizes = self._plan.sizes, self.sizes_in(registers)
        expected = [extent for type in self._plan.inputs for extent in type.shape_at(sizes)]
        if expected != list(extents) or not all(guard.holds(sizes) for guard in program.guards):
            return False
        check_with_capacity(program.requirements, sizes)
        for type, name in program.bounded.items():
            with located(name):
                check_size(type.shape_at(sizes), type.kind.itemsize)
        values = self._evaluated(sizes)
        if any(value.bit_length() > 63 for value in values.values()):
            raise GlowError("the tensors are too large to address")
        self._fill(registers, values)
        return True

    def _evaluated(self, sizes: Sizes) -> dict[int, int]:
        evaluate = Evaluator(sizes)
        return {number: evaluate(dim) for dim, number in self._plan.sizes.results.items()}

    def _fill(self, registers: Registers, values: Mapping[int, int]) -> None:
        for number, value in values.items():
            registers[number] = value
        self._lay_out(self.address, ctypes.addressof(registers), 0, 0)

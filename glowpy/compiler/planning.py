"""From a lowered function to its plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from glowpy.codegen.primitives import FLUSHING_MODE, IEEE_MODE, WORD
from glowpy.compiler.allocator.liveness import live_slots
from glowpy.compiler.allocator.search import Allocator
from glowpy.compiler.backend import Argument, Backend, Launch, Splitting
from glowpy.compiler.constants import make_resident
from glowpy.compiler.runtime_code import runtime_code
from glowpy.compiler.size_program import SizeProgramBuilder
from glowpy.errors import GlowError, combined, located
from glowpy.ir.function import Function
from glowpy.ir.generated import Touch
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Storage, Value
from glowpy.runtime import plan
from glowpy.runtime.plan import Arena, Origin, Plan
from glowpy.support.arrays import Array, SeedArray
from glowpy.support.progress import map_with_progress
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim, Sizes

# Without a hint, an input's first axis is taken for a batch and any other for a length. This only
# steers the allocator's search: no meaning and no kernel depends on it.
_TYPICAL_BATCH, _TYPICAL_LENGTH = 1, 128

_Row = tuple[int, ...]


@dataclass(frozen=True)
class Lowered:
    """A lowered function, and the shape guards under which it is valid."""

    function: Function
    hints: Sizes
    guards: Mapping[Condition, str] = field(default_factory=dict)

    @cached_property
    def buffers(self) -> list[tuple[Value, ...]]:
        """The buffers that share each slot of the arena."""
        return [tuple(slot.buffers) for slot in live_slots(self.function)]

    @property
    def typical(self) -> Sizes:
        sizes = dict(self.hints)
        for value in self.function.inputs:
            for axis, size in enumerate(value.type.shape):
                for name in dims.free_symbols(size):
                    sizes.setdefault(name, _TYPICAL_LENGTH if axis else _TYPICAL_BATCH)
        return sizes


def make_plan(lowered: Lowered, backend: Backend | Splitting) -> Plan:
    """Build the plan. This returns while LLVM is still compiling the last kernels."""
    function, runtime = lowered.function, runtime_code()
    requirements = function.verify()
    constants = list(map(_contents, function.stored_as(Storage.CONSTANT)))
    states = list(map(_contents, function.stored_as(Storage.STATE)))
    work = {at: op for at, op in enumerate(function) if not is_bookkeeping(op)}
    launches = _launches(
        work,
        backend.partitioned_launches(function)
        if isinstance(backend, Splitting)
        else backend.launches,
    )
    allocator = Allocator(function, typical := lowered.typical)

    # An input that is always empty only carries a symbol, which may be any word.
    held = (value for value in function.inputs if value.type.size != 0)
    sized = (*held, *function.outputs, *(v for s in allocator.slots for v in s.buffers))
    bounded = {value.type: str(value) for value in reversed(sized) if not value.type.is_static}
    inputs, outputs = ([v.type for v in ports] for ports in (function.inputs, function.outputs))
    sizes = SizeProgramBuilder(inputs, lowered.guards, requirements, bounded)
    slot_sizes = [sizes.register(slot.nbytes) for slot in allocator.slots]
    labels = [" -> ".join(map(str, slot.buffers)) for slot in allocator.slots]
    offsets = sizes.reserve(3 * len(slot_sizes))
    arena = Arena(allocator.table(slot_sizes), slot_sizes, offsets, allocator.lifetimes, labels)
    steps = _StepWriter(function, allocator, sizes, offsets)
    for position, launch in launches:
        steps.add(position, work[position], launch)
    output_shapes = [tuple(map(sizes.register, type.shape)) for type in outputs]
    output_bytes = list({sizes.register(type.nbytes) for type in outputs})
    return Plan(
        inputs=inputs,
        updated=[n for n, value in enumerate(function.inputs) if value.storage is Storage.INOUT],
        outputs=outputs,
        output_shapes=output_shapes,
        output_bytes=output_bytes,
        hints=dict(lowered.hints),
        typical=typical,
        sizes=sizes.finish(),
        arena=arena,
        runtime=runtime,
        kernels=[launch.code for _, launch in launches],
        steps=np.array(steps.rows, np.int64).reshape(-1, plan.STEP_WORDS),
        arguments=np.array(steps.arguments, np.int64).reshape(-1, plan.ARGUMENT_WORDS),
        origins=steps.origins,
        instructions={position: str(op) for position, op in work.items()},
        last_pause=min(steps.state_writes, default=len(launches)),
        constants=constants,
        states=states,
        state_names=[value.name for value in function.stored_as(Storage.STATE)],
        seeds={n: state.seed for n, state in enumerate(states) if isinstance(state, SeedArray)},
    )


def _launches(
    work: dict[int, Instruction], launches_of: Callable[[Instruction], object]
) -> list[tuple[int, Launch]]:
    """Each launch with its instruction's position. One error lists all that is unsupported."""
    errors: dict[object, GlowError] = {}

    def launches_at(position: int) -> list[tuple[int, Launch]]:
        try:
            with located(op := work[position]):
                return [(position, launch) for launch in _checked(launches_of(op))]
        except GlowError as error:
            errors.setdefault((type(op), error.problem), error)
            return []

    positions = [position for position, op in work.items() if not isinstance(op, Touch)]
    found = map_with_progress(launches_at, positions, "Compiling kernels")
    if errors:
        raise combined(list(errors.values()))
    return [pair for pairs in found for pair in pairs]


def _checked(returned: Any) -> list[Launch]:
    """Validate what a back end's `launches` returned."""
    launches: list[Any] = list(returned) if isinstance(returned, Iterable) else [None]
    if not all(isinstance(launch, Launch) for launch in launches):
        hint = "return a list of Launch objects, or raise a GlowError to refuse the instruction"
        raise GlowError(f"the back end's `launches` returned {returned!r}", hint=hint)
    return launches


class _StepWriter:
    def __init__(
        self, function: Function, allocator: Allocator, sizes: SizeProgramBuilder, first_offset: int
    ) -> None:
        self.rows: list[_Row] = []
        self.arguments: list[_Row] = []
        self.origins: list[Origin] = []
        self.state_writes: list[int] = []
        self._register, self._regions = sizes.register, Regions(function.instructions)
        held = *function.stored_as(Storage.CONSTANT), *function.stored_as(Storage.STATE)
        outside = *held, *function.inputs, *function.outputs
        self._homes = {v: (n, plan.ZERO) for n, v in enumerate(outside, plan.FIRST_BUFFER_BASE)}
        for offset, slot in enumerate(allocator.slots, first_offset):
            self._homes.update(dict.fromkeys(slot.buffers, (plan.ARENA_BASE, offset)))

    def add(self, position: int, op: Instruction, launch: Launch) -> None:
        if any(self._regions[value].buffer.storage is Storage.STATE for value in op.writes):
            self.state_writes.append(len(self.rows))
        first, mode = len(self.arguments), FLUSHING_MODE if launch.flushes_subnormals else IEEE_MODE
        with located(op):
            self._add_arguments(launch.arguments)
        items, cost = self._register(launch.items), self._register(launch.cost)
        self.rows.append((0, first, len(self.arguments), mode, items, cost))
        types = ", ".join(f"{value} is {value.type}" for value in dict.fromkeys(op.reads))
        self.origins.append(Origin(position, types, launch.explain, launch.operations))

    def _add_arguments(self, arguments: Sequence[Argument]) -> None:
        """The entries of lists follow the kernel's own arguments, which point to them."""
        entries: list[Dim | float] = []
        for argument in arguments:
            if isinstance(argument, Value):
                region = self._regions[argument]
                if region.buffer not in self._homes:
                    raise GlowError(f"a launch cannot pass {argument}, which is not an operand")
                base, offset = self._homes[region.buffer]
                self._add_argument(region.start * argument.type.kind.itemsize, base, offset)
            elif isinstance(argument, tuple | list):
                self._add_argument(WORD * (len(arguments) + len(entries)), plan.ARGUMENTS_BASE)
                entries += argument
            else:
                self._add_argument(argument)
        for entry in entries:
            self._add_argument(entry)

    def _add_argument(
        self, number: Dim | float, base: int = plan.NO_BASE, offset: int = plan.ZERO
    ) -> None:
        number = number.item() if isinstance(number, np.generic) else number
        if not isinstance(number, Dim | float):
            hint = "give operands, sizes, floats, and tuples of sizes or floats"
            raise GlowError(f"a launch cannot pass {number!r}", hint=hint)
        self.arguments.append((base, self._register(number), offset))


def _contents(value: Value) -> Array:
    where = f"{value.storage.value} {value}"
    if value.data is None:
        raise GlowError(
            "its data was elided from the text", where, "write it with dump(constants=True)"
        )
    if (value.data.dtype, value.data.shape) != (value.type.dtype, value.type.shape):
        raise GlowError(f"its data does not have the type {value.type}", where)
    return value.data if value.storage is Storage.STATE else make_resident(value, value.data)

"""Merges runs of elementwise instructions into one loop, a reduction, or a matmul's epilogue.

A run grows backwards from its last instruction, and executes in that one's place. It takes in a
producer when nobody else reads the producer's result and its inputs are unchanged by then. Splats
and broadcasts are read through instead, however many readers they have.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from glowpy.ir.formula import Formula
from glowpy.ir.function import Function
from glowpy.ir.generated import Broadcast, Splat
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.dataflow import Dataflow
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy_backends.cpu.bodies import has_body
from glowpy_backends.cpu.instructions import (
    CPUConvert,
    CPUElementwise,
    CPURowReduction,
    RowReduction,
)
from glowpy_backends.cpu.passes.loop_nest import Nest, Repeats, repeats_of
from glowpy_backends.cpu.schedules.reductions import Reducing, reduced_axis
from glowpy_backends.cpu.shapes import WithEpilogue

# Longer runs would take long to compile, and spill their registers.
_MOST_STEPS = 32


def fuse(function: Function) -> None:
    """Leaves splats and broadcasts that nothing reads any more to dead-store removal."""
    flow, with_bodies = Dataflow(function), _with_bodies(function)
    fused: list[Instruction] = []
    absorbed: set[int] = set()
    for position in reversed(range(flow.end)):
        op = flow.instructions[position]
        if position in absorbed:
            continue
        if _can_fuse(op, with_bodies) or _row_reduction(op):
            run = _Run(flow, with_bodies, position)
            absorbed |= run.members
            op = run.instruction()
        fused.append(op)
    function.instructions = fused[::-1]


def _with_bodies(function: Function) -> set[Instruction]:
    """Asking builds the body, so it is done once for instructions that are alike."""
    alike: defaultdict[tuple[object, ...], list[Instruction]] = defaultdict(list)
    for op in function:
        if op.data_parallel:
            uses = tuple((field.name, value.type.kind) for field, value in op.uses)
            alike[type(op), uses, repr(op.members)].append(op)
    return {op for group in alike.values() if has_body(group[0]) for op in group}


def _can_fuse(op: Instruction, with_bodies: set[Instruction]) -> bool:
    return op in with_bodies and all(value.type.size != 0 for value in op.operands)


def _narrows(op: Instruction) -> bool:
    return isinstance(op, CPUConvert) and op.dest.type.kind.bits < op.src.type.kind.bits


def _row_reduction(op: Instruction) -> tuple[Nest, RowReduction] | None:
    """The rows that the instruction reduces, and how, if each is a run of memory."""
    if not isinstance(op, Reducing) or (found := reduced_axis(op)) is None:
        return None
    (axis, how), type = found, op.batch.type
    if type.size == 0 or type.shape[axis] == 1 or dims.product(type.shape[axis + 1 :]) != 1:
        return None
    nest = Nest.over(type.size).refined([type.shape[axis]], type.shape[axis])
    return (nest, how) if nest else None


class _Run:
    def __init__(self, flow: Dataflow, with_bodies: set[Instruction], last: int) -> None:
        self._flow = flow
        self._with_bodies = with_bodies
        self._last = last
        self._dest = flow.instructions[last].writes[0]
        rows = _row_reduction(flow.instructions[last])
        self._nest = rows[0] if rows else Nest.over(self._dest.type.size)
        self._reduction = rows[1] if rows else None
        self._size = self._nest.strides[-1]
        self._steps = {last}
        self._product: int | None = None
        self._broadcasts: dict[int, Repeats] = {}
        candidates = set(self._producers(last))
        # Latest first, so that all of a candidate's readers have been decided before it is.
        while candidates:
            candidates.remove(position := max(candidates))
            if self._take_step(position):
                candidates.update(self._producers(position))
            else:
                self._take_product(position)
                self._take_broadcast(position)

    @property
    def members(self) -> set[int]:
        return self._steps | ({self._product} if self._product is not None else set())

    def instruction(self) -> Instruction:
        instructions, shape = self._flow.instructions, self._nest.shape()
        results: dict[int, Value] = {}
        parameters: dict[tuple[Value, Repeats], Value] = {}
        steps: list[Instruction] = []

        # If these two called each other, the cycle would keep a dropped model's weights alive.
        def add_step(position: int, operands: dict[Value, Value]) -> Value:
            op = instructions[position]
            changes: dict[str, Any] = {}
            for field in op.operand_fields:
                held = [
                    operands[v] if field.is_read else Value("", v.type.with_shape(()))
                    for v in op.values_of(field.name)
                ]
                changes[field.attribute] = held if field.variadic else next(iter(held), None)
            steps.append(op.clone(name="", **changes))
            results[position] = steps[-1].writes[0]
            return results[position]

        def operand(position: int, value: Value) -> Value:
            source = self._flow.producer(position, value)
            if source in results:
                return results[source]
            repeats: Repeats = ()
            if source is not None and self._is_fusable_splat(instructions[source]):
                return add_step(source, {})
            if source in self._broadcasts:
                value, repeats = instructions[source].reads[0], self._broadcasts[source]
            seen = Value("", value.type.with_shape(self._nest.shape(repeats)))
            return parameters.setdefault((value, repeats), seen)

        leading = []
        if self._product is not None:
            sums = Value("", instructions[self._product].writes[0].type.with_shape(shape))
            leading.append(results.setdefault(self._product, sums))
        elementwise = self._steps if self._reduction is None else self._steps - {self._last}
        for position in sorted(elementwise):
            add_step(position, {v: operand(position, v) for v in instructions[position].reads})
        last = instructions[self._last]
        if self._reduction is not None:
            operand(self._last, last.reads[0])
        formula = Formula(shape, (*leading, *parameters.values()), tuple(steps))
        for number, value in enumerate((*formula.parameters, *(step.writes[0] for step in steps))):
            value.name = str(number)
        inputs = [value for value, _ in parameters]
        if self._reduction is not None:
            return CPURowReduction(
                self._dest, inputs, reduction=self._reduction, body=formula, name=last.name
            )
        if self._product is None:
            return CPUElementwise(self._dest, inputs, body=formula, name=last.name)
        return instructions[self._product].clone(dest=self._dest, inputs=inputs, epilogue=formula)

    def _is_fusable_splat(self, op: Instruction) -> bool:
        return isinstance(op, Splat) and op in self._with_bodies

    def _producers(self, position: int) -> list[int]:
        found = (self._flow.producer(position, v) for v in self._flow.instructions[position].reads)
        return [producer for producer in found if producer is not None]

    def _take_step(self, position: int) -> bool:
        op = self._flow.instructions[position]
        if isinstance(op, Splat) or not _can_fuse(op, self._with_bodies):
            return False
        if len(self._steps) >= _MOST_STEPS:
            return False
        if self._product is not None and _narrows(op):
            return False  # Its result is cheaper to store than what it is made from.
        is_pointwise = self._reduction is None
        if not self._is_private(position) or not self._can_wait(position, is_pointwise):
            return False
        self._steps.add(position)
        return True

    def _take_product(self, position: int) -> None:
        op = self._flow.instructions[position]
        if not isinstance(op, WithEpilogue) or op.inputs or op.epilogue.steps:
            return
        columns = op.epilogue.shape[-1]
        is_open = self._product is None and self._reduction is None
        nest = self._nest.refined([columns], columns) if is_open else None
        if nest and self._is_private(position) and self._can_wait(position, pointwise=False):
            self._nest, self._product = nest, position

    def _take_broadcast(self, position: int) -> None:
        op = self._flow.instructions[position]
        if not isinstance(op, Broadcast) or (repeats := repeats_of(op)) is None:
            return
        nest = self._nest.refined(stride for stretch in repeats for stride in stretch)
        if nest and op.dest.type.size == self._size and self._can_wait(position, False):
            self._nest, self._broadcasts[position] = nest, repeats

    def _is_private(self, position: int) -> bool:
        """Whether only this run's steps read the result, and each of them reads all of it."""
        flow = self._flow
        result = flow.instructions[position].writes[0]
        if result.type.size != self._size or not flow.readers[position] <= self._steps:
            return False
        return all(
            flow.producer(reader, value) == position
            for reader in flow.readers[position]
            for value in flow.instructions[reader].reads
            if flow.regions[value].may_overlap(flow.regions[result])
        )

    def _can_wait(self, position: int, pointwise: bool) -> bool:
        """Whether it would read the same if it ran while the run's result is being written."""
        flow, dest = self._flow, self._flow.regions[self._dest]
        for value in flow.instructions[position].reads:
            if not set(flow.writers_between(value, position, self._last)) <= self.members:
                return False
            region = flow.regions[value]
            if region.may_overlap(dest) and not (pointwise and region == dest):
                return False
        return True

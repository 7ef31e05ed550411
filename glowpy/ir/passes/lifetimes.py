"""Gives every activation the shortest life that its uses allow."""

from __future__ import annotations

from collections import defaultdict

from glowpy.ir.function import Function
from glowpy.ir.generated import AllocActivation, DeallocActivation, TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Storage, Value

_DEFINITIONS = (AllocActivation, TensorView)


def tighten_lifetimes(function: Function) -> None:
    """Allocate just before the first use, deallocate just after the last, and drop what is unused.

    A pass may introduce an activation without an allocation, and put a view anywhere.
    """
    work: list[Instruction] = []
    definitions: dict[Value, Instruction] = {}
    deallocations: dict[Value, Instruction] = {}
    for op in function.instructions:
        if isinstance(op, _DEFINITIONS):
            definitions[op.result] = op
        elif isinstance(op, DeallocActivation):
            deallocations[op.src] = op
        else:
            work.append(op)
    instructions, buffers = _with_definitions(work, definitions)
    function.instructions = _with_deallocations(instructions, buffers, deallocations)
    function.declared = [
        value
        for value in function.declared
        if value in buffers or value.storage is not Storage.CONSTANT
    ]


def add_missing_deallocations(function: Function) -> None:
    """Add the missing deallocations at the end. The verifier still finds any other mistake."""
    freed = {op.src for op in function.instructions if isinstance(op, DeallocActivation)}
    allocated = [op.result for op in function.instructions if isinstance(op, AllocActivation)]
    function.instructions += (DeallocActivation(v) for v in allocated if v not in freed)


def _with_definitions(
    work: list[Instruction], definitions: dict[Value, Instruction]
) -> tuple[list[Instruction], dict[Value, Value]]:
    """Define each value just before its first use. Also returns the buffer that each lies in."""
    placed: list[Instruction] = []
    buffers: dict[Value, Value] = {}
    for op in work:
        for value in op.operands:
            views: list[TensorView] = []
            while value not in buffers:
                buffers[value] = value
                definition = definitions.get(value)
                if isinstance(definition, TensorView):
                    views.append(definition)
                    value = definition.src
                elif value.storage is Storage.ACTIVATION:
                    placed.append(definition or AllocActivation(value, ty=value.type))
            for view in reversed(views):
                buffers[view.result] = buffers[value]
                placed.append(view)
        placed.append(op)
    return placed, buffers


def _with_deallocations(
    instructions: list[Instruction], buffers: dict[Value, Value], existing: dict[Value, Instruction]
) -> list[Instruction]:
    last_use = {buffers[v]: at for at, op in enumerate(instructions) for v in op.operands}
    dying: defaultdict[int, list[Instruction]] = defaultdict(list)
    for buffer, at in last_use.items():
        if buffer.storage is Storage.ACTIVATION:
            dying[at].append(existing.get(buffer) or DeallocActivation(buffer))
    placed: list[Instruction] = []
    for at, op in enumerate(instructions):
        placed.append(op)
        if at in dying:
            placed += dying[at]
    return placed

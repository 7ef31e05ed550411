"""Gives every activation the shortest life that its uses allow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from glowpy.ir.function import Function
from glowpy.ir.generated import AllocActivation, DeallocActivation, TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Storage, Value


def tighten_lifetimes(function: Function) -> None:
    """Allocate just before the first use, deallocate just after the last, and drop what is unused.

    A pass may introduce an activation without an allocation, and put a view anywhere.
    """
    deallocations = {op.src: op for op in function if isinstance(op, DeallocActivation)}
    instructions = list(_with_definitions(function.instructions))
    function.instructions = list(_with_deallocations(instructions, deallocations))
    used = {value for op in instructions for value in op.operands}
    function.declared = [
        value
        for value in function.declared
        if value.storage is not Storage.CONSTANT or value in used
    ]


def _with_definitions(instructions: Sequence[Instruction]) -> Iterator[Instruction]:
    views = {op.result: op for op in instructions if isinstance(op, TensorView)}
    allocations = {op.result: op for op in instructions if isinstance(op, AllocActivation)}
    defined: set[Value] = set()
    for op in instructions:
        if is_bookkeeping(op):
            continue
        for value in op.operands:
            chain: list[Instruction] = []
            while value not in defined:
                defined.add(value)
                if value in views:
                    chain.append(views[value])
                    value = views[value].src
                elif value.storage is Storage.ACTIVATION:
                    chain.append(allocations.get(value) or AllocActivation(value, ty=value.type))
            yield from reversed(chain)
        yield op


def _with_deallocations(
    instructions: Sequence[Instruction], existing: Mapping[Value, Instruction]
) -> Iterator[Instruction]:
    regions = Regions(instructions)
    last_use = {regions[v].buffer: at for at, op in enumerate(instructions) for v in op.operands}
    dying: defaultdict[int, list[Value]] = defaultdict(list)
    for buffer, at in last_use.items():
        if buffer.storage is Storage.ACTIVATION:
            dying[at].append(buffer)
    for at, op in enumerate(instructions):
        yield op
        for buffer in dying.get(at, ()):
            yield existing.get(buffer) or DeallocActivation(buffer)

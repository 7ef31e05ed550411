"""When each activation is live, and which ones can be the same memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Storage, Value
from glowpy.types.dims import Dim


@dataclass(eq=False)
class Slot:
    """Memory that is live from one instruction to another, both included.

    Several buffers share a slot when each is computed in place over the one before.
    """

    buffers: list[Value]
    first: int
    last: int

    @cached_property
    def nbytes(self) -> Dim:
        return self.buffers[0].type.nbytes


def live_slots(function: Function) -> list[Slot]:
    """The function's slots in order of first use. Positions index `function.instructions`."""
    regions, on_devices = Regions(function.instructions), function.placement.buffers
    work = [(at, op) for at, op in enumerate(function.instructions) if not is_bookkeeping(op)]
    last_use = {regions[value].buffer: at for at, op in work for value in op.operands}
    slots: list[Slot] = []
    slot_of: dict[Value, Slot] = {}
    for at, op in work:
        for field, value in op.uses:
            buffer = regions[value].buffer
            is_in_arena = buffer.storage is Storage.ACTIVATION and buffer not in on_devices
            if not is_in_arena or buffer in slot_of:
                continue
            donors = (
                slot_of[donor]
                for donor in _overwritable(op, field.name, value, regions)
                if last_use[donor] == at
                and donor in slot_of
                and slot_of[donor].buffers[-1] is donor
            )
            slot = next(donors, None)
            if slot is None:
                slots.append(slot := Slot([], at, at))
            slot.buffers.append(buffer)
            slot.last = last_use[buffer]
            slot_of[buffer] = slot
    return slots


def _overwritable(
    op: Instruction, operand: str, result: Value, regions: Regions
) -> Iterator[Value]:
    """The input buffers that `op` could write `result` over, element for element."""
    if not regions[result].is_whole:
        return

    def lines_up(name: str, value: Value) -> bool:
        return (
            (operand, name) in op.inplace_pairs
            and regions[value].is_whole
            and value.type.size == result.type.size
            and value.type.kind.itemsize == result.type.kind.itemsize
        )

    # One use that does not line up rules a buffer out: a convolution's addend may be its input too.
    barred = {regions[value].buffer for field, value in op.uses if not lines_up(field.name, value)}
    for value in op.reads:
        if regions[value].buffer not in barred:
            yield regions[value].buffer

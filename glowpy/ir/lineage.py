"""Traces a lowered instruction back to the nodes that were fused into it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Storage, Value


class _Ancestor(NamedTuple):
    name: str
    reads: list[Value]
    writes: list[Value]


class Lineage:
    """The flow of data before lowering. It keeps no constant alive."""

    def __init__(self, instructions: Sequence[Instruction] = ()) -> None:
        regions = Regions(instructions)

        def buffers(values: Iterable[Value]) -> list[Value]:
            found = (regions[value].buffer for value in values)
            return [buffer for buffer in found if buffer.storage is not Storage.CONSTANT]

        self._ancestors = [
            _Ancestor(op.name, buffers(op.reads), buffers(op.writes))
            for op in instructions
            if not is_bookkeeping(op)
        ]

    def fused_nodes(self, lowered: Sequence[Instruction]) -> dict[Instruction, list[str]]:
        """For each instruction, the names of the other nodes that it computes.

        A node that has vanished is part of whatever now writes its result, or else took it in.
        """
        regions = Regions(lowered)
        work = [op for op in lowered if not is_bookkeeping(op)]
        named = {"", *(op.name for op in work)}
        hosts = {regions[value].buffer: op for op in work for value in op.writes}
        absorbed: dict[Instruction, list[str]] = {op: [] for op in work}
        for name, reads, writes in reversed(self._ancestors):
            if (
                host := next((hosts[buffer] for buffer in writes if buffer in hosts), None)
            ) is None:
                continue
            if name not in named:
                absorbed[host].insert(0, name)
            for buffer in reads:
                hosts.setdefault(buffer, host)
        return {op: list(dict.fromkeys(names)) for op, names in absorbed.items()}

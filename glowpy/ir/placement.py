"""Where the instructions of a partitioned function run, and where its activations lie."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import is_bookkeeping
from glowpy.ir.value import Value


@dataclass
class Placement:
    """Back ends go by their positions in `names`. An instruction that has none is a plain copy."""

    names: Sequence[str] = ()
    instructions: dict[Instruction, int] = field(default_factory=dict)
    buffers: dict[Value, int] = field(default_factory=dict)
    """The activations that are in a device's memory, and not in the arena."""

    def headings(self, instructions: Iterable[Instruction]) -> Iterator[str | None]:
        """For each instruction, the title of the section that it opens, if it opens one."""
        titles = [None if is_bookkeeping(op) else self._title(op) for op in instructions]
        current = None
        for title in titles:
            yield title if title != current else None
            current = title or current

    def _title(self, op: Instruction) -> str | None:
        if op in self.instructions:
            return f"on {self.names[self.instructions[op]]}"
        for direction, values in (("to", op.writes), ("from", op.reads)):
            if values and values[0] in self.buffers:
                return f"copied {direction} {self.names[self.buffers[values[0]]]}"
        return "on the host" if self.names else None

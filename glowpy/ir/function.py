"""A function: a flat list of instructions over declared and allocated buffers."""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.errors import GlowError
from glowpy.ir.instruction import Instruction
from glowpy.ir.lineage import Lineage
from glowpy.ir.placement import Placement
from glowpy.ir.text.printer import format_function
from glowpy.ir.value import Storage, Value
from glowpy.ir.verifier import verify
from glowpy.support.names import Names
from glowpy.types.conditions import Requirements


class Function:
    """Build one with `Builder`, or read one with `parse`."""

    def __init__(self, name: str = "main") -> None:
        if not isinstance(name, str):
            raise GlowError(f"a function's name must be a string, not {name!r}")
        self.name = name
        self.declared: list[Value] = []
        """The inputs, outputs, constants and state."""
        self.instructions: list[Instruction] = []
        self.requirements = Requirements()
        """Conditions on symbols beyond those that the instructions imply."""
        self.names = Names()
        self.lineage = Lineage()
        self.placement = Placement()
        """Empty unless it has been partitioned."""

    def declare(self, value: Value) -> Value:
        if not isinstance(value.name, str) or not value.name:
            raise GlowError(f"a value needs a name, not {value.name!r}", f"function {self.name}")
        if value.name in self.names:
            raise GlowError(f"the name {value.name!r} is already taken", f"function {self.name}")
        self.names.fresh(value.name)
        self.declared.append(value)
        return value

    @property
    def inputs(self) -> list[Value]:
        return [v for v in self.declared if v.storage in (Storage.INPUT, Storage.INOUT)]

    @property
    def outputs(self) -> list[Value]:
        return self.stored_as(Storage.OUTPUT)

    def stored_as(self, storage: Storage) -> list[Value]:
        return [value for value in self.declared if value.storage is storage]

    def __iter__(self) -> Iterator[Instruction]:
        """The instructions as they are now, so that a loop may edit the function."""
        return iter(tuple(self.instructions))

    def users(self, value: Value) -> list[Instruction]:
        """The instructions that have `value` as an operand, in order."""
        return [op for op in self.instructions if value in op.operands]

    def position(self, op: Instruction) -> int:
        try:
            return self.instructions.index(op)
        except ValueError:
            raise GlowError(f"it is not in the function {self.name}", op) from None

    def insert_before(self, anchor: Instruction, *added: Instruction) -> None:
        self.replace(anchor, *added, anchor)

    def insert_after(self, anchor: Instruction, *added: Instruction) -> None:
        self.replace(anchor, anchor, *added)

    def replace(self, op: Instruction, *replacements: Instruction) -> None:
        for added in replacements:
            if not isinstance(added, Instruction):
                raise GlowError(f"expected an instruction, not {added!r}", f"function {self.name}")
        position = self.position(op)
        self.instructions[position : position + 1] = replacements

    def erase(self, op: Instruction) -> None:
        self.replace(op)

    def clone(self) -> Function:
        """A copy that can be edited on its own. It shares the values and instructions."""
        twin = Function(self.name)
        twin.declared, twin.instructions = list(self.declared), list(self.instructions)
        twin.requirements.include(self.requirements)
        twin.placement = self.placement
        for value in {*self.declared, *(v for op in self.instructions for v in op.results)}:
            twin.names.fresh(value.name)
        return twin

    def verify(self) -> Requirements:
        """Raise `GlowError` unless the function is sound. Returns what each call must satisfy."""
        return verify(self)

    def dump(self, *, constants: bool | None = None) -> str:
        """The function as IR text.

        `constants` says whether large constants are written out or elided. By default they are
        written unless they add up to more than 4 MiB.
        """
        return format_function(self, constants)

    def __str__(self) -> str:
        return self.dump()

    def __repr__(self) -> str:
        return f"<Function {self.name}: {len(self.instructions)} instructions>"

    def _repr_html_(self) -> str:
        import html  # Slow to import, and only notebooks need it.

        text = html.escape(self.dump(constants=False))
        return f'<pre style="max-height: 30em; overflow: auto; white-space: pre">{text}</pre>'

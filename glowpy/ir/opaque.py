"""Hides instructions from passes that must leave them as they are."""

from __future__ import annotations

from collections.abc import Callable

from glowpy.ir.checker import Checker
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import is_bookkeeping

# What a pass may ask of an instruction that it does not know.
_TRAITS = (
    *("name", "inplace_pairs", "side_effects", "operand_fields", "operand_names", "_attribute_of"),
    *("uses", "operands", "reads", "writes", "results"),
)


class Opaque(Instruction, is_registered=False):
    """Stands in for an instruction. It has the same operands, but nothing that a rule matches."""

    mnemonic = "opaque"
    _original: Instruction
    _owner: object

    @classmethod
    def of(cls, op: Instruction, owner: object) -> Opaque:
        fields = {field.attribute: field for field in op.operand_fields}
        traits = {name: getattr(op, name) for name in (*_TRAITS, *fields)}
        stand_in = object.__new__(cls)
        vars(stand_in).update(traits, _fields=fields, _original=op, _owner=owner)
        return stand_in

    def hidden_by(self) -> object:
        return self._owner

    def revealed(self) -> Instruction:
        """The instruction, with whatever operands the passes have given its stand-in."""
        operands = {attribute: getattr(self, attribute) for attribute in self._fields}
        return self._original.clone(name=self.name, **operands)

    def resolve(self, check: Checker) -> None:
        self.revealed().resolve(check)


def hide(
    function: Function, owner: object, which: Callable[[Instruction], bool] = lambda op: True
) -> None:
    function.instructions = [
        op
        if isinstance(op, Opaque) or is_bookkeeping(op) or not which(op)
        else Opaque.of(op, owner)
        for op in function.instructions
    ]


def reveal(function: Function, owner: object) -> None:
    """Undo `hide` for this owner."""
    function.instructions = [
        op.revealed() if isinstance(op, Opaque) and op.hidden_by() == owner else op
        for op in function.instructions
    ]


def in_plain_view(function: Function) -> Function:
    """The function if nothing in it is hidden, and otherwise such a copy."""
    if not any(isinstance(op, Opaque) for op in function.instructions):
        return function
    twin = function.clone()
    twin.instructions = [op.revealed() if isinstance(op, Opaque) else op for op in function]
    return twin

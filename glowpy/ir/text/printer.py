"""Writes IR text. docs/ir.md gives the grammar."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from glowpy.ir.fields import Operand, Role
from glowpy.ir.formula import Formula
from glowpy.ir.instruction import Instruction
from glowpy.ir.text.mnemonics import format_origins, spelling
from glowpy.ir.value import Storage, Value, quoted
from glowpy.support.arrays import Array
from glowpy.types.conditions import Requirements

if TYPE_CHECKING:
    from glowpy.ir.function import Function

FORMAT_VERSION = 2
"""Version 2 adds qualified mnemonics. Text that has none is written as version 1."""
_LISTED_ELEMENTS = 16
_WRITTEN_BYTES = 4 << 20


def format_function(function: Function, constants: bool | None) -> str:
    constants = are_written(function.declared) if constants is None else constants
    lines = [format_declaration(value, constants) for value in function.declared]
    lines += format_requirements(function.requirements)
    headings = function.placement.headings(function.instructions)
    for op, heading in zip(function.instructions, headings, strict=True):
        lines += [f"# {heading}", format_instruction(op)] if heading else [format_instruction(op)]
    body = "".join(f"  {line}\n" for line in lines)
    ops = set(classes_in(function.instructions))
    version = 1 if all(spelling(op) == op.mnemonic for op in ops) else 2
    heading = "\n".join([f"glowpy_ir {version}", *format_origins(ops)])
    return f"{heading}\nfunction {quoted(function.name)} {{\n{body}}}\n"


def are_written(values: Iterable[Value]) -> bool:
    """Whether their data is small enough to be written out by default."""
    return sum(value.data.nbytes for value in values if value.data is not None) <= _WRITTEN_BYTES


def classes_in(instructions: Iterable[Instruction]) -> Iterator[type[Instruction]]:
    for op in instructions:
        yield type(op)
        for member in op.members.values():
            if isinstance(member, Formula):
                yield from classes_in(member.steps)


def format_requirements(requirements: Requirements) -> list[str]:
    return [
        f"require {condition} else {json.dumps(why)}" for condition, why in requirements.items()
    ]


def format_declaration(value: Value, constants: bool) -> str:
    text = f"{value} = {value.storage.value} {value.type}"
    if value.storage not in (Storage.CONSTANT, Storage.STATE):
        return text
    data = value.data
    if data is None or (data.size > _LISTED_ELEMENTS and not constants):
        return f"{text} elided"
    if data.size <= _LISTED_ELEMENTS and (items := _decimals(data)) is not None:
        return f"{text} [{', '.join(items)}]"
    return f'{text} base64 "{base64.b64encode(data.tobytes()).decode()}"'


def _decimals(data: Array) -> list[str] | None:
    """The elements as numbers, unless reading those back would change a bit, as of a NaN."""
    items = [str(item).lower() for item in data.flat]
    if not np.issubdtype(data.dtype, np.floating):
        return items if data.dtype.kind in "biu" else None
    read_back = np.array([float(item) for item in items], data.dtype)
    return items if read_back.tobytes() == data.tobytes() else None


def format_instruction(op: Instruction) -> str:
    """Buffer form: `relu out %y, %x`."""
    defined = "".join(f"{value} = " for field, value in op.uses if field.role is Role.DEF)
    operands = (
        ("" if field.role is Role.IN else f"{field.role.value.lower()} ") + _operand(op, field)
        for field in op.operand_fields
        if field.role is not Role.DEF
    )
    return defined + _operation(op, operands)


def format_node(op: Instruction, results: Sequence[Value]) -> str:
    """Value form: `%y: f32<4> = relu %x`."""
    defined = ", ".join(f"{value}: {value.type}" for value in results)
    operands = (_operand(op, field) for field in op.operand_fields if field.is_read)
    return " = ".join(filter(None, (defined, _operation(op, operands))))


def format_formula(formula: Formula) -> str:
    parameters = ", ".join(f"{value}: {value.type}" for value in formula.parameters)
    steps = "".join(f"; {format_node(step, step.results)}" for step in formula.steps)
    return f"{{over {format_member(formula.shape)} ({parameters}){steps}}}"


def format_member(member: object) -> str:
    match member:
        case IntEnum():
            return member.name
        case bool() | str():
            return json.dumps(member)
        case tuple():
            return f"[{', '.join(map(format_member, member))}]"
    return repr(member)


def _operand(op: Instruction, field: Operand[Any]) -> str:
    listed = ", ".join(map(str, op.values_of(field.name)))
    return f"[{listed}]" if field.variadic else listed or "none"


def _operation(op: Instruction, operands: Iterable[str]) -> str:
    words = [quoted(spelling(type(op))), ", ".join(operands)]
    for field in op.member_fields:
        text = format_member(getattr(op, field.attribute))
        # Comparing texts tells 0.0 from -0.0, and finds NaN equal to itself.
        if text != format_member(field.default):
            words.append(f"{field.attribute}={text}")
    words.append(f"@{quoted(op.name)}" if op.name else "")
    return " ".join(filter(None, words))

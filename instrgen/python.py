"""Pieces of Python source for the templates. Their output is exempt from formatting."""

from __future__ import annotations

import ast
import math
import textwrap
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import itemgetter

from glowpy.ir.checks import Check
from glowpy.ir.fields import Role
from instrgen.model import InstructionSpec, MemberSpec, OperandSpec

LINE_LENGTH = 100


def literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, Check):
        parts = (value.name, value.operands, value.kinds)
        return f"Check({', '.join(literal(part) for part in parts if part)})"
    return repr(value)


def _escaped(char: str) -> str:
    return char if char.isprintable() and char != "\\" else ascii(char)[1:-1]


def bracketed(items: Iterable[str], before: str, after: str = "", indent: int = 0) -> str:
    """`before(items)after`, on one line if it fits and else with an item to a line."""
    items = list(items)
    is_lone_tuple = len(items) == 1 and before.endswith(" ")
    line = f"{before}({', '.join(items)}{',' * is_lone_tuple}){after}"
    if indent + len(line) > LINE_LENGTH:
        line = "\n".join([f"{before}(", *(f"    {item}," for item in items), f"){after}"])
    return textwrap.indent(line, " " * indent)


def docstring(text: str, indent: int) -> str:
    """Each line of `text` is a paragraph."""
    escaped = "".join(char if char == "\n" else _escaped(char) for char in text)
    escaped = escaped.replace('"""', '\\"\\"\\"')
    escaped += " " * escaped.endswith('"')  # Or it would run into the closing quotes.
    width = LINE_LENGTH - indent
    if "\n" not in escaped and len(escaped) + 6 <= width:
        return f'{" " * indent}"""{escaped}"""'
    paragraphs = (
        textwrap.fill(paragraph, width - 6, break_long_words=False, break_on_hyphens=False)
        for paragraph in escaped.split("\n")
        if paragraph.strip()
    )
    return textwrap.indent('"""' + "\n\n".join(paragraphs) + '\n"""', " " * indent)


def import_block(body: str, modules: Mapping[str, str], exported: Iterable[str] = ()) -> str:
    """Imports of the names that `body` uses or exports and does not define, given their modules."""
    tree = ast.parse(body)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | set(exported)
    used -= {node.name for node in tree.body if isinstance(node, ast.ClassDef)}
    needed = sorted((modules[name], name) for name in used & set(modules))
    lines = []
    for module, pairs in groupby(needed, key=itemgetter(0)):
        start, names = f"from {module} import ", [name for _, name in pairs]
        line = start + ", ".join(names)
        lines.append(line if len(line) <= LINE_LENGTH else bracketed(names, start))
    return "\n".join(lines)


def operand_field(operand: OperandSpec) -> list[str]:
    flags = (f"{flag}=True" for flag in operand.flags)
    return [literal(operand.name), f"Role.{operand.role.name}", *flags]


def operand_annotation(operand: OperandSpec) -> str:
    if "variadic" in operand.flags:
        return "tuple[Value, ...]"
    return "Value | None" if "optional" in operand.flags else "Value"


def member_field(member: MemberSpec) -> list[str]:
    arguments = [literal(member.name), member.type if member.is_enum else literal(member.type)]
    return arguments + ([f"default={_default(member)}"] if member.has_default else [])


def buffer_parameters(op: InstructionSpec) -> list[str]:
    """The parameters of the IR builder's method."""
    operands = _operand_parameters([o for o in op.operands if o.role is not Role.DEF])
    if op.defines_value:
        return ["self", *operands, *map(_member_parameter, op.members), "*", 'name: str = ""']
    return _with_keywords(operands, map(_member_parameter, op.members))


def value_parameters(op: InstructionSpec) -> list[str]:
    """The parameters of the graph builder's method: inputs, then result types, then members."""
    if op.defines_value:
        return buffer_parameters(op)
    operands = _operand_parameters([operand for operand in op.operands if operand.is_read])
    given = [f"{o.attribute}_type: TensorType" for o in _results(op) if o.name in op.given]
    inferred = [
        f"{o.attribute}_type: TensorType | None = None"
        for o in _results(op)
        if o.name not in op.given and o.role is Role.OUT
    ]
    members = map(_member_parameter, op.members)
    if any("=" in parameter or parameter.startswith("*") for parameter in operands):
        return _with_keywords(operands, [*given, *members, *inferred])
    return _with_keywords(operands + given, [*members, *inferred])


def value_return(op: InstructionSpec) -> str:
    count = len(_results(op))
    return {0: "None", 1: "Value"}.get(count, f"tuple[{', '.join(['Value'] * count)}]")


def build_arguments(op: InstructionSpec, in_graph: bool) -> list[str]:
    arguments = [op.name, "name"]
    for operand in op.operands:
        if operand.is_read or (not in_graph and operand.role is Role.OUT):
            arguments.append(f"{operand.attribute}={operand.attribute}")
        elif operand.role is Role.OUT and "scratch" not in operand.flags:
            arguments.append(f"{operand.attribute}={operand.attribute}_type")
    return arguments + [f"{member.attribute}={member.attribute}" for member in op.members]


def _results(op: InstructionSpec) -> list[OperandSpec]:
    return [o for o in op.operands if o.role is not Role.IN and "scratch" not in o.flags]


def _with_keywords(positional: list[str], keywords: Iterable[str]) -> list[str]:
    star = [] if positional and positional[-1].startswith("*") else ["*"]
    return ["self", *positional, *star, *keywords, 'name: str = ""']


def _operand_parameters(operands: list[OperandSpec]) -> list[str]:
    """Trailing operands that may be absent have defaults, and a lone trailing list is starred."""
    parameters: list[str] = []
    lists = [operand for operand in operands if "variadic" in operand.flags]
    is_trailing = True
    for operand in reversed(operands):
        if lists == [operand] and not parameters:
            parameters.append(f"*{operand.attribute}: Value")
        elif operand in lists:
            parameters.append(f"{operand.attribute}: Sequence[Value]")
        elif operand.flags:
            parameters.append(f"{operand.attribute}: Value | None{' = None' * is_trailing}")
        else:
            parameters.append(f"{operand.attribute}: Value")
        is_trailing = parameters[-1].endswith("= None")
    return parameters[::-1]


def _member_parameter(member: MemberSpec) -> str:
    annotation = member.annotation.replace("tuple[", "Sequence[").replace(", ...]", "]")
    if member.is_enum:
        annotation += " | str | int"
    default = f" = {_default(member)}" if member.has_default else ""
    return f"{member.attribute}: {annotation}{default}"


def _default(member: MemberSpec) -> str:
    return f"{member.type}.{member.default}" if member.is_enum else literal(member.default)

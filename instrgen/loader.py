"""Reads a spec file into the typed model, and refuses whatever it does not understand."""

from __future__ import annotations

import keyword
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from glowpy.errors import GlowError, located, unknown
from glowpy.ir import prelude
from glowpy.ir.checks import CHECKS, Check, type_sources
from glowpy.ir.fields import Role
from glowpy.ir.members import MEMBER_TYPES, MemberType
from glowpy.support.files import check_version
from glowpy.types.kinds import KIND_SETS
from instrgen.model import EnumSpec, InstructionSpec, MemberSpec, OperandSpec, Spec, snake_case
from instrgen.nodes import Node
from instrgen.rules import builtin_shape_rules

FORMAT_VERSION = 1
_TRAITS = ("data_parallel", "commutative", "side_effects")
_ENTRY_KEYS = ("mnemonic", "members", "inplace", "checks", "shape_rule", "given", "in_graph")
_OPERAND_FLAGS = ("optional", "variadic", "scratch")
_USER_RULE = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", re.ASCII)
# Generated classes refer to these, so nothing that they define may hide one.
_BUILTINS = {"bool", "float", "int", "str", "tuple"}
_RESERVED_CLASSES = {*prelude.__all__, "IntEnum", "Sequence", "InstructionMethods", "NodeMethods"}
_RESERVED_ATTRIBUTES = {*dir(prelude.Instruction), *prelude.Instruction.__annotations__, "self"}
_RESERVED_MNEMONICS = {"input", "output", "constant", "state", "require", "function", "extend"}


def load(path: Path, shared_enums: Iterable[EnumSpec] = ()) -> Spec:
    """A spec is a mapping with a version, or just the list of its instructions."""
    root = Node.read(path)
    if root.is_list:
        top = {"instructions": root}
    else:
        _check_version(root)
        top = root.record([], ["version", "title", "enums", "instructions"])
    enums = [_enum(name, values) for name, values in top["enums"].pairs()] if "enums" in top else []
    entries = top["instructions"].items() if "instructions" in top else []
    if not entries and not enums:
        raise root.error("the spec declares no instructions")
    # The spec's own instructions and enums hide the shared enums of the same names.
    names = {_record(entry)["name"].text() for entry in entries}
    visible = [enum for enum in shared_enums if enum.name not in names]
    known = {enum.name: enum for enum in (*visible, *enums)}
    instructions = [_instruction(entry, known) for entry in entries]
    check_distinct(instructions)
    title = top["title"].text() if "title" in top else path.stem
    return Spec(path, title, tuple(enums), tuple(instructions))


def check_distinct(instructions: Iterable[InstructionSpec]) -> None:
    seen: dict[str, InstructionSpec] = {}
    for spec in instructions:
        for name in (spec.name, spec.mnemonic):
            if (first := seen.setdefault(name, spec)) is not spec:
                raise GlowError(f"duplicate name {name!r}, first used at {first.where}", spec.where)


def _check_version(root: Node) -> None:
    for key, version in root.pairs():
        if key.text() == "version":
            with located(version.where):
                check_version("spec", version.number(), FORMAT_VERSION)


def _enum(name: Node, listed: Node) -> EnumSpec:
    values = tuple(value.identifier() for value in listed.items())
    if not values or len(set(values)) < len(values):
        raise listed.error("an enum needs one or more distinct values")
    if "mro" in values:
        raise listed.error("Python does not let an enum have the value 'mro'")
    return EnumSpec(_class_name(name, MEMBER_TYPES), values)


def _class_name(node: Node, taken: Collection[str]) -> str:
    name = node.identifier()
    if name in _RESERVED_CLASSES or name in taken or not name[0].isupper():
        raise node.error(f"{name!r} cannot name a class", "use a new name with a capital letter")
    return name


def _record(node: Node) -> Mapping[str, Node]:
    return node.record(["name", "doc", "operands"], [*_ENTRY_KEYS, *_TRAITS])


def _instruction(node: Node, enums: Mapping[str, EnumSpec]) -> InstructionSpec:
    entry = _record(node)

    def listed(key: str) -> list[Node]:
        return entry[key].items() if key in entry else []

    name = _class_name(entry["name"], enums)
    mnemonic = entry["mnemonic"].identifier() if "mnemonic" in entry else snake_case(name)
    if keyword.iskeyword(mnemonic) or mnemonic in _RESERVED_MNEMONICS | _BUILTINS:
        raise node.error(f"{mnemonic!r} is reserved", "choose another with the key `mnemonic`")
    if not (doc := entry["doc"].text().strip()):
        raise entry["doc"].error("the doc is empty")

    declared_members = entry["members"].pairs() if "members" in entry else []
    _check_field_names([key for key, _ in entry["operands"].pairs() + declared_members])
    operands = {key.text(): _operand(key, value) for key, value in entry["operands"].pairs()}
    checks = tuple(_check(item, operands) for item in listed("checks"))
    results = [operand.name for operand in operands.values() if operand.role is Role.OUT]
    given = [item.choice("Out operand", results) for item in listed("given")]
    if "shape_rule" not in entry:
        inputs = [o.name for o in operands.values() if o.is_read and "optional" not in o.flags]
        given += [result for result in results if None in type_sources(checks, result, inputs)]

    spec = InstructionSpec(
        name=name,
        mnemonic=mnemonic,
        doc=doc,
        operands=tuple(operands.values()),
        members=tuple(_member(key, value, enums) for key, value in declared_members),
        inplace=tuple(_inplace_pair(item, operands) for item in listed("inplace")),
        traits=tuple(trait for trait in _TRAITS if trait in entry and entry[trait].flag()),
        checks=checks,
        shape_rule=_shape_rule(entry["shape_rule"]) if "shape_rule" in entry else None,
        given=tuple(dict.fromkeys(given)),
        in_graph=entry["in_graph"].flag() if "in_graph" in entry else True,
        where=node.where,
    )
    _check_consistent(spec)
    return spec


def _check_field_names(names: list[Node]) -> None:
    seen: dict[str, Node] = {}
    for node in names:
        attribute = snake_case(node.identifier())
        if keyword.iskeyword(attribute) or attribute in _RESERVED_ATTRIBUTES | _BUILTINS:
            raise node.error(f"{node.text()!r} would be the reserved name {attribute!r} in Python")
        if (first := seen.setdefault(attribute, node)) is not node:
            raise node.error(f"duplicate name {node.text()!r}, first used on line {first.line}")


def _operand(name: Node, description: Node) -> OperandSpec:
    role, *flags = description.text().split() or [""]
    if role not in (roles := [role.value for role in Role]):
        raise unknown("operand role", role, roles, description.where)
    for flag in flags:
        if flag not in _OPERAND_FLAGS:
            raise unknown("operand flag", flag, _OPERAND_FLAGS, description.where)
    if "scratch" in flags and (role, len(flags)) != ("Out", 1):
        raise description.error("a scratch operand is `Out scratch`, and nothing else")
    return OperandSpec(name.text(), Role(role), tuple(dict.fromkeys(flags)))


def _member(name: Node, description: Node, enums: Mapping[str, EnumSpec]) -> MemberSpec:
    """Written as `float`, `float = 1.0`, or `{type: float, default: 1.0}`."""
    if description.is_mapping:
        entry = description.record(["type"], ["default"])
        type_name, default = entry["type"].text(), entry.get("default")
    else:
        type_name, equals, text = (part.strip() for part in description.text().partition("="))
        default = Node.parse(text, description.path, description.line) if equals else None
    if enum := enums.get(type_name):
        member = MemberSpec(name.text(), type_name, type_name, is_enum=True)
        return (
            replace(member, default=default.choice(enum.name, enum.values)) if default else member
        )
    if type_name not in MEMBER_TYPES:
        raise unknown("member type", type_name, [*MEMBER_TYPES, *enums], description.where)
    type = MEMBER_TYPES[type_name]
    member = MemberSpec(name.text(), type_name, type.annotation, is_enum=False)
    with located(description.where):
        return replace(member, default=type.coerce(_literal(default, type))) if default else member


def _literal(node: Node, type: MemberType) -> Any:
    if type.element is not None:
        return [_literal(item, type.element) for item in node.items()]
    return {"bool": node.flag, "str": node.text}.get(type.name, node.number)()


def _inplace_pair(node: Node, operands: Mapping[str, OperandSpec]) -> tuple[str, str]:
    if not node.is_list or len(node.items()) != 2:
        raise node.error("expected a pair", "write `inplace: [[Dest, Src]]`")
    result, source = (operands[item.choice("operand", operands)] for item in node.items())
    if result.role is not Role.OUT or source.role is not Role.IN:
        raise node.error("an in-place pair is an Out operand, then an In operand")
    return result.name, source.name


def _check(node: Node, operands: Mapping[str, OperandSpec]) -> Check:
    name, *words = node.text().split() or [""]
    if name not in CHECKS:
        raise unknown("check", name, CHECKS, node.where)
    takes_kinds = name == "elem_kind"
    for word in words:
        if word not in operands and not (takes_kinds and word in KIND_SETS):
            what = "operand or kind" if takes_kinds else "operand"
            raise unknown(what, word, [*operands, *(KIND_SETS if takes_kinds else ())], node.where)
    named = tuple(word for word in words if word in operands)
    kinds = tuple(word for word in words if word not in operands)
    if len(named) < (2 if name.startswith("same_") else 1) or (takes_kinds and not kinds):
        raise node.error(f"{name} needs more arguments", "`same_shape A B`, `elem_kind A float`")
    return Check(name, named, kinds)


def _shape_rule(node: Node) -> str:
    if _USER_RULE.fullmatch(node.text()):
        return node.text()
    return node.choice("shape rule (your own is `module:function`)", builtin_shape_rules())


def _check_consistent(spec: InstructionSpec) -> None:
    flags = {flag for operand in spec.operands for flag in operand.flags}
    open_results = [o for o in spec.operands if not o.is_read and set(o.flags) - {"scratch"}]
    attributes = {f.attribute for f in spec.operands} | {m.attribute for m in spec.members}
    type_parameters = {f"{o.attribute}_type" for o in spec.operands if o.role is Role.OUT}
    problems = {
        f"the graph builder needs the name {min(attributes & type_parameters, default='')!r}": (
            spec.in_graph and attributes & type_parameters
        ),
        "a scratch operand needs a shape_rule to size it": (
            "scratch" in flags and spec.shape_rule is None
        ),
        "with an optional or variadic result it needs `in_graph: false`": (
            spec.in_graph and open_results
        ),
        "it writes nothing, so it needs `side_effects: true`": (
            all(o.role is Role.IN for o in spec.operands) and "side_effects" not in spec.traits
        ),
        "a Def operand takes its type from a member `Ty: type`": (
            spec.defines_value and "ty" not in (member.attribute for member in spec.members)
        ),
    }
    for problem, applies in problems.items():
        if applies:
            raise GlowError(f"{spec.name}: {problem}", spec.where)

"""Reads IR text. docs/ir.md gives the grammar."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from glowpy.errors import GlowError, unknown
from glowpy.ir.fields import Operand, Role
from glowpy.ir.formula import Formula
from glowpy.ir.function import Function
from glowpy.ir.generated import TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.members import MemberType
from glowpy.ir.text import literals
from glowpy.ir.text.mnemonics import Origin, find_instruction, parse_origins
from glowpy.ir.text.printer import FORMAT_VERSION
from glowpy.ir.text.scanner import DIGITS, WORD, Scanner
from glowpy.ir.value import Storage, Value
from glowpy.support.files import check_version
from glowpy.types.conditions import Condition, Relation, Requirements

T = TypeVar("T")

_DECLARATION = re.compile(r"(?:input|inout|output|constant|state)\b")
_RELATION = re.compile(r"==|!=|<=")
_ROLE = re.compile(r"(?:inout|in|out)\b")
_REQUIRE = re.compile(r"require\b(?!\.)")


def parse(text: str, source: str = "<text>") -> Function:
    """The function that `text` describes, not yet verified. Errors give `source:line:column`."""
    return parse_with(_function, text, source, "IR", FORMAT_VERSION)


def parse_with(read: Callable[[Scope], T], text: str, source: str, form: str, newest: int) -> T:
    """Reads the heading of text of this form, and then all the rest with `read`."""
    if not isinstance(text, str):
        hint = "read a file with Path.read_text()"
        raise GlowError(f"expected {form} text, not {type(text).__name__}", hint=hint)
    scan = Scanner(text, source)
    scan.skip_blank_lines()
    if scan.accept(f"glowpy_{form.lower()}"):
        with scan.locating():
            check_version(f"{form} text", scan.expect(DIGITS, "a format version"), newest)
        scan.end_line()
    try:
        parsed = read(Scope(scan, parse_origins(scan.consumed)))
    except RecursionError:
        raise scan.unexpected("less nesting") from None
    scan.end_line()
    if not scan.at_end:
        raise scan.unexpected(f"nothing after the {type(parsed).__name__.lower()}")
    return parsed


def _function(scope: Scope) -> Function:
    scan = scope.scan
    scan.expect("function")
    function = Function(scan.name())
    for _ in scan.block():
        with scan.locating():
            _statement(scope, function)
    return function


def _statement(scope: Scope, function: Function) -> None:
    scan = scope.scan
    if scope.requirement(function.requirements, f"function {function.name}"):
        return
    name = None
    if scan.accept("%"):
        name, _ = scan.name(), scan.expect("=")
        if value := scope.declaration(name):
            function.declare(value)
            return
    op = scope.mnemonic()
    defined = next((field for field in op.operand_fields if field.role is Role.DEF), None)
    if (defined is None) != (name is None):
        raise GlowError(f"{op.mnemonic} {'needs a' if defined else 'has no'} `%name =` before it")
    fields = scope.fields(op, [field for field in op.operand_fields if field is not defined])
    if defined is not None and name is not None:
        if "ty" not in fields:
            raise GlowError(f"{op.mnemonic} needs the member ty")
        storage = Storage.VIEW if op is TensorView else Storage.ACTIVATION
        fields[defined.attribute] = scope.define(Value(name, fields["ty"], storage))
        function.names.fresh(name)
    function.instructions.append(op(**fields))


class Scope:
    """Parses whatever mentions values, which it knows by name."""

    def __init__(self, scan: Scanner, origins: Mapping[str, Origin]) -> None:
        self.scan = scan
        self._origins = origins
        self._values: dict[str, Value] = {}

    def define(self, value: Value) -> Value:
        if self._values.setdefault(value.name, value) is not value:
            raise GlowError(f"{value} is defined twice")
        return value

    def nested(self) -> Scope:
        """A fresh scope, which sees none of this one's values."""
        return Scope(self.scan, self._origins)

    def requirement(self, requirements: Requirements, reason: str) -> bool:
        """Whether the statement is one. `reason` serves if it gives none."""
        scan = self.scan
        if not scan.accept(_REQUIRE):
            return False
        lhs, relation = literals.dimension(scan), scan.expect(_RELATION, "==, != or <=")
        condition = Condition(lhs, cast(Relation, relation), literals.dimension(scan))
        requirements[condition] = scan.string() if scan.accept("else") else reason
        return True

    def declaration(self, name: str) -> Value | None:
        """What follows `%name =`, if that declares the value."""
        if not (word := self.scan.accept(_DECLARATION)):
            return None
        value = Value(name, literals.tensor_type(self.scan), Storage(word))
        if value.storage in (Storage.CONSTANT, Storage.STATE):
            value.data = literals.tensor_data(self.scan, value.type)
        return self.define(value)

    def mnemonic(self) -> type[Instruction]:
        with self.scan.locating():
            return find_instruction(self.scan.name("an instruction or '}'"), self._origins)

    def fields(self, op: type[Instruction], operands: list[Operand[Any]]) -> dict[str, Any]:
        """The given operands, then any members, then the instruction's name."""
        scan, fields = self.scan, {}
        for index, operand in enumerate(operands):
            if index:
                scan.expect(",", f"',' and the operand {operand.name}")
            fields[operand.attribute] = self._operand(operand)
        members = {member.attribute: member for member in op.member_fields}
        while scan.sees(WORD):
            with scan.locating():
                key = scan.expect(WORD)
                if key not in members:
                    raise unknown(f"member of {op.mnemonic}", key, members)
                if key in fields:
                    raise GlowError(f"{key} is given twice")
                scan.expect("=")
                fields[key] = members[key].coerce(self._member(members[key].type))
        if scan.accept("@"):
            fields["name"] = scan.name()
        return fields

    def _operand(self, operand: Operand[Any]) -> Any:
        scan = self.scan
        with scan.locating():
            role = operand.role.value.lower()
            if scan.accept(_ROLE) not in (None, role):
                raise GlowError(f"{operand.name} is an `{role}` operand")
        if operand.variadic:
            return scan.listed("[", self.value, "]")
        return None if operand.optional and scan.accept("none") else self.value()

    def value(self) -> Value:
        with self.scan.locating():
            self.scan.expect("%", "a value such as %x")
            name = self.scan.name()
            if name not in self._values:
                raise unknown("value", name, self._values)
            return self._values[name]

    def _member(self, type: MemberType) -> Any:
        scan = self.scan
        if (element := type.element) is not None:
            return scan.listed("[", lambda: self._member(element), "]")
        match type.name:
            case "int" | "float" | "bool":
                return literals.number(scan)
            case "scalar" if scan.sees(literals.FLOAT):
                return literals.number(scan)
            case "scalar" | "dim":
                return literals.dimension(scan)
            case "str":
                return scan.string()
            case "type":
                return literals.tensor_type(scan)
            case "formula":
                return self.nested()._formula()
        return scan.accept(WORD) or literals.number(scan)

    def _formula(self) -> Formula:
        scan = self.scan
        scan.expect("{")
        scan.expect("over")
        shape = scan.listed("[", lambda: literals.dimension(scan), "]")
        parameters = scan.listed("(", lambda: self.define(self.typed_value()), ")")
        steps = []
        while not scan.accept("}"):
            scan.expect(";", "';' or '}'")
            result, _ = self.typed_value(), scan.expect("=")
            op = self.mnemonic()
            fields = self.fields(op, [field for field in op.operand_fields if field.is_read])
            fields |= {field.attribute: result for field in op.operand_fields if not field.is_read}
            steps.append(op(**fields))
            self.define(result)
        return Formula(tuple(shape), tuple(parameters), tuple(steps))

    def typed_value(self) -> Value:
        self.scan.expect("%", "a value such as %x")
        return self.typed(self.scan.name())

    def typed(self, name: str) -> Value:
        self.scan.expect(":")
        return Value(name, literals.tensor_type(self.scan))

"""The base of the generated instruction classes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self

from glowpy.errors import GlowError, unknown
from glowpy.ir.checker import Checker
from glowpy.ir.checks import CHECKS, Check, type_sources
from glowpy.ir.fields import Member, Operand, Role
from glowpy.ir.registry import INSTRUCTIONS
from glowpy.ir.shapes import find_shape_rule, is_built_in
from glowpy.ir.value import PENDING, Value
from glowpy.support.extensions import note_extension
from glowpy.types.conditions import Condition, Requirements
from glowpy.types.tensors import TensorType


class _Resolution(NamedTuple):
    """What verifying an instruction gave."""

    result_types: tuple[TensorType, ...]
    conditions: tuple[Condition, ...]


# A network repeats its layers, and each instruction is verified at several stages.
_RESOLUTIONS: dict[Hashable, _Resolution] = {}
_MOST_RESOLUTIONS = 8192
# These are compared as text, in which 0.0 differs from -0.0 and 1 from 1.0, and NaN equals itself.
_INEXACT_MEMBER_TYPES = ("float", "list[float]", "scalar")
_NO_VALUES: tuple[Value, ...] = ()


class Instruction:
    """One operation on values. It never changes: `clone` makes an altered copy.

    In a function its results are buffers that it writes. In a graph they are values that it
    defines. A subclass declares `Operand` and `Member` fields, and is registered by being defined.
    """

    mnemonic: ClassVar[str]
    """The name in IR text, and of the builder's method."""
    inplace_pairs: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Pairs of a result and an input that may be the very same buffer."""
    data_parallel: ClassVar[bool] = False
    """Each element of the result depends only on the inputs' elements at the same position."""
    commutative: ClassVar[bool] = False
    side_effects: ClassVar[bool] = False
    checks: ClassVar[tuple[Check, ...]] = ()
    shape_rule: ClassVar[str | None] = None

    operand_fields: ClassVar[tuple[Operand[Any], ...]]
    member_fields: ClassVar[tuple[Member[Any], ...]]
    operand_names: ClassVar[tuple[str, ...]]
    _attribute_of: ClassVar[dict[str, str]]
    _fields: ClassVar[dict[str, Operand[Any] | Member[Any]]]
    _defaults: ClassVar[dict[str, Any]]
    _member_key: ClassVar[Callable[[Any], Hashable]]

    name: str = ""
    """Where the instruction came from, such as an ONNX node. Errors quote it."""
    uses: tuple[tuple[Operand[Any], Value], ...]
    """Each value that the instruction mentions, with the operand that holds it."""
    operands: tuple[Value, ...]
    reads: tuple[Value, ...]
    writes: tuple[Value, ...]
    results: tuple[Value, ...]
    """What it writes or defines."""

    def __init_subclass__(cls, is_registered: bool = True) -> None:
        fields = vars(cls).values()
        cls.operand_fields = tuple(field for field in fields if isinstance(field, Operand))
        cls.member_fields = tuple(field for field in fields if isinstance(field, Member))
        cls.operand_names = tuple(f.name for f in cls.operand_fields if f.role is not Role.DEF)
        cls._attribute_of = {field.name: field.attribute for field in cls.operand_fields}
        cls._fields = {f.attribute: f for f in cls.operand_fields + cls.member_fields}
        cls._defaults = dict.fromkeys(cls._fields) | {
            field.attribute: field.default for field in cls.member_fields
        }
        cls._member_key = _member_key(cls.member_fields)
        if is_registered:
            INSTRUCTIONS.add(cls)
            note_extension(cls, lambda: cls.shape_rule and find_shape_rule(cls.shape_rule))

    def __init__(self, *operands: Any, name: str = "", **named: Any) -> None:
        """Operands come in spec order or by keyword, and members by keyword."""
        if len(operands) > len(self.operand_fields):
            problem = f"takes the operands {', '.join(self.operand_names)}"
            raise GlowError(problem, type(self).__name__)
        for operand, given in zip(self.operand_fields, operands, strict=False):
            if operand.attribute in named:
                raise GlowError(f"{operand.name} is given twice", type(self).__name__)
            named[operand.attribute] = given
        self._assign(name, self._defaults | named)
        self._index_operands()

    def _assign(self, name: str, given: Mapping[str, Any]) -> None:
        """Validate and store the name and these fields."""
        state, fields, class_name = self.__dict__, self._fields, type(self).__name__
        if not isinstance(name, str):
            raise GlowError(f"its name must be a string, not {name!r}", class_name)
        if not given.keys() <= fields.keys():
            raise unknown("member", min(given.keys() - fields.keys()), fields, class_name)
        state["name"] = name
        try:
            for attribute, held in given.items():
                state[attribute] = fields[attribute].coerce(held)
        except GlowError as error:
            where = f"{fields[attribute].name} of {class_name}"
            raise GlowError(error.problem, where, error.hint) from None

    def _index_operands(self) -> None:
        """Sort the values by role once, since every pass asks for them."""
        state = self.__dict__
        uses: list[tuple[Operand[Any], Value]] = []
        operands = reads = writes = results = _NO_VALUES
        for field in self.operand_fields:
            if (held := state[field.attribute]) is None:
                continue
            values = held if field.variadic else (held,)
            for value in values:
                uses.append((field, value))
            if field.is_read or field.is_written:
                operands += values
            if field.is_read:
                reads += values
            if field.is_written:
                writes += values
            if field.is_result:
                results += values
        state["uses"], state["operands"] = tuple(uses), operands
        state["reads"], state["writes"], state["results"] = reads, writes, results

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"an instruction does not change; use clone({name}=...)")

    def values_of(self, operand_name: str) -> tuple[Value, ...]:
        """The values that an operand holds: one, or any number if it is optional or variadic."""
        return _as_values(getattr(self, self._attribute_of[operand_name]))

    @property
    def members(self) -> dict[str, Any]:
        return {field.attribute: getattr(self, field.attribute) for field in self.member_fields}

    def clone(self, replace: Mapping[Value, Value] | None = None, /, **changes: Any) -> Self:
        """A copy with values swapped as `replace` says, and with operands or members changed."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        name = changes.pop("name", self.name)
        if replace:
            for field in self.operand_fields:
                held = getattr(self, field.attribute)
                if field.variadic:
                    changes.setdefault(field.attribute, [replace.get(v, v) for v in held])
                elif held in replace:
                    changes.setdefault(field.attribute, replace[held])
        twin._assign(name, changes)
        twin._index_operands()
        return twin

    def verify(self) -> Requirements:
        """Apply the shape rule and the checks. Returns the conditions that depend on symbols."""
        check = Checker(self)
        self.resolve(check)
        return check.requirements

    def resolve(self, check: Checker) -> None:
        """Verify the instruction, and give their types to results that have none yet."""
        if self.shape_rule is not None and not is_built_in(self.shape_rule):
            self._apply_rules(check)  # Another's rule may look at more than the signature.
            return
        key = signature(self)
        earlier = _RESOLUTIONS.get(key)
        # A new requirement needs the rule to word its reason.
        if earlier is not None and all(map(check.known.__contains__, earlier.conditions)):
            for result, type in zip(self.results, earlier.result_types, strict=True):
                result.type = type
            for condition in earlier.conditions:
                check.requirements.setdefault(condition, check.known[condition])
            return
        self._apply_rules(check)
        if len(_RESOLUTIONS) >= _MOST_RESOLUTIONS:
            _RESOLUTIONS.clear()
        types = tuple(result.type for result in self.results)
        _RESOLUTIONS[key] = _Resolution(types, tuple(check.requirements))

    def _apply_rules(self, check: Checker) -> None:
        if self.shape_rule is not None:
            types = self._ruled_types(self.shape_rule, check)
        else:
            types = [self._implied_type(f, value, check) for f, value in self.uses if f.is_result]
        for result, expected in zip(self.results, types, strict=True):
            if result.type is PENDING:
                result.type = expected
            elif result.type != expected:
                check.kind(result, str(expected.kind))
                check.shape(result, expected.shape)
        for declared in self.checks:
            values = [value for name in declared.operands for value in self.values_of(name)]
            CHECKS[declared.name](check, values, declared.kinds)

    def _ruled_types(self, rule_name: str, check: Checker) -> Sequence[TensorType]:
        try:
            rule = find_shape_rule(rule_name)
        except (ImportError, AttributeError, ValueError) as error:
            problem = f"cannot find the shape rule {rule_name}: {error}"
            raise GlowError(problem, check.where) from error
        returned: Any = rule(self, check)
        types = returned if isinstance(returned, list | tuple) else [returned] if returned else []
        if len(types) != len(self.results) or not all(isinstance(t, TensorType) for t in types):
            problem = f"its shape rule returned {returned!r}"
            names = ", ".join(field.name for field, _ in self.uses if field.is_result)
            hint = f"return a TensorType for each result ({names}), as `type.with_shape(...)` gives"
            raise GlowError(problem, check.where, hint)
        return types

    def _implied_type(self, field: Operand[Any], result: Value, check: Checker) -> TensorType:
        """The result's own type, or else the one that the checks leave it."""
        if result.type is not PENDING:
            return result.type
        inputs = [f.name for f in self.operand_fields if f.is_read and not f.optional]
        shape_from, kind_from = type_sources(self.checks, field.name, inputs)
        if shape_from is None or kind_from is None:
            raise GlowError(f"the type of {field.name} must be given", check.where)
        shape = self.values_of(shape_from)[0].type.shape
        if kind_from in inputs:
            return self.values_of(kind_from)[0].type.with_shape(shape)
        return TensorType(kind_from, shape)

    def dump(self) -> str:
        """The instruction as a line of IR text."""
        from glowpy.ir.text.printer import format_instruction  # The printer needs this class.

        return format_instruction(self)

    def __repr__(self) -> str:
        return self.dump()


def signature(op: Instruction) -> Hashable:
    """Equal for instructions of one class with the same members and operand types."""
    key: list[object] = [type(op), type(op)._member_key(op)]
    for field, value in op.uses:
        key += field, value.type
    return tuple(key)


def _member_key(fields: Sequence[Member[Any]]) -> Callable[[Any], Hashable]:
    if not fields:
        return lambda op: None
    values = attrgetter(*(field.attribute for field in fields))
    if any(field.type.name in _INEXACT_MEMBER_TYPES for field in fields):
        return lambda op: repr(values(op))
    return values


def _as_values(held: Value | tuple[Value, ...] | None) -> tuple[Value, ...]:
    return held if isinstance(held, tuple) else () if held is None else (held,)

"""The declarations that make up an instruction class: its operands and its members."""

from __future__ import annotations

from enum import Enum, IntEnum
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from glowpy.errors import GlowError
from glowpy.ir.members import MEMBER_TYPES, enum_type
from glowpy.ir.value import Value

T = TypeVar("T")

REQUIRED: Any = object()
"""The default of a member that has none."""


class Role(Enum):
    IN = "In"
    OUT = "Out"
    INOUT = "InOut"
    DEF = "Def"
    """Neither read nor written: the buffer that the instruction defines."""


class Field(Generic[T]):
    """Describes the field when read from the class. An instance's own value hides it."""

    name: str
    attribute: str

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.attribute = attribute

    if TYPE_CHECKING:

        @overload
        def __get__(self, instance: None, owner: type) -> Self: ...
        @overload
        def __get__(self, instance: object, owner: type) -> T: ...
        def __get__(self, instance: object, owner: type) -> Self | T: ...


class Operand(Field[T]):
    def __init__(
        self,
        name: str,
        role: Role,
        optional: bool = False,
        variadic: bool = False,
        scratch: bool = False,
    ) -> None:
        self.name = name
        self.role = role
        self.optional = optional
        self.variadic = variadic
        self.scratch = scratch
        self.is_read = role in (Role.IN, Role.INOUT)
        self.is_written = role in (Role.OUT, Role.INOUT)
        self.is_result = role is not Role.IN

    def __repr__(self) -> str:
        return f"<Operand {self.name}: {self.role.value}>"

    def coerce(self, given: Any) -> Value | tuple[Value, ...] | None:
        if type(given) is Value and not self.variadic:
            return given
        if self.variadic:
            given = () if given is None and self.optional else given
            if not isinstance(given, list | tuple):
                raise GlowError(f"expected a list of values, not {given!r}")
            if len(given) == 1 and isinstance(given[0], list | tuple):
                given = given[0]
            if not given and not self.optional:
                raise GlowError("expected at least one value")
            return tuple(map(_value, given))
        return None if given is None and self.optional else _value(given)


class Member(Field[T]):
    def __init__(self, name: str, declared: str | type[IntEnum], default: Any = REQUIRED) -> None:
        self.name = name
        self.declared = declared
        self.default = default
        self.type = MEMBER_TYPES[declared] if isinstance(declared, str) else enum_type(declared)

    def __repr__(self) -> str:
        return f"<Member {self.name}: {self.type.name}>"

    def coerce(self, given: Any) -> Any:
        if given is REQUIRED:
            raise GlowError("it must be given")
        return self.type.coerce(given)


def _value(given: object) -> Value:
    if not isinstance(given, Value):
        raise GlowError(
            f"expected a value, not {type(given).__name__}",
            hint="the builder's input, constant and other methods return values",
        )
    return given

"""The types that an instruction's members can have."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from glowpy.errors import GlowError, unknown
from glowpy.ir.formula import Formula
from glowpy.types.dims import Expr
from glowpy.types.tensors import TensorType, as_dim

# The concrete classes come first, since testing for an abstract one is many times slower.
_INTEGERS = (int, numbers.Integral)
_REALS = (float, int, numbers.Real)


class MemberType(NamedTuple):
    name: str
    """As written in a spec."""
    annotation: str
    """As written in Python."""
    coerce: Callable[[Any], Any]
    """Turns what a caller passed into an immutable value of this type, or raises."""
    element: MemberType | None = None


def _expecting(what: str, *classes: Any, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def coerce(value: Any) -> Any:
        if not isinstance(value, classes):
            raise GlowError(f"expected {what}, not {value!r}")
        try:
            return convert(value)
        except OverflowError as error:
            raise GlowError(f"{value} is out of range") from error

    return coerce


def _int64(value: Any) -> int:
    if not -(2**63) <= (number := int(value)) < 2**63:
        raise OverflowError
    return number


def _dim(value: Any) -> Any:
    dim = as_dim(value)
    return _int64(dim) if isinstance(dim, int) else dim


def _flag(value: Any) -> bool:
    if value not in (0, 1):
        raise GlowError(f"expected true or false, not {value!r}")
    return bool(value)


def _exact_number(value: Any) -> Any:
    if isinstance(value, Expr):
        return value
    is_whole = isinstance(value, (*_INTEGERS, np.bool_)) and -(2**63) <= int(value) < 2**64
    return int(value) if is_whole else float(value)


def _unchanged(value: Any) -> Any:
    return value


def _list_of(element: MemberType) -> MemberType:
    def convert(items: Iterable[Any]) -> tuple[Any, ...]:
        if isinstance(items, np.ndarray) and items.ndim != 1:
            raise GlowError(f"expected a list, not an array of shape {items.shape}")
        return tuple(map(element.coerce, items))

    coerce = _expecting("a list", list, tuple, range, np.ndarray, convert=convert)
    return MemberType(f"list[{element.name}]", f"tuple[{element.annotation}, ...]", coerce, element)


def enum_type(enum: type[IntEnum]) -> MemberType:
    """An enum member may be given as itself, by name or by number."""

    def coerce(value: Any) -> IntEnum:
        if isinstance(value, enum):
            return value
        # Another enum's values are numbers too, but passing one is a mistake.
        is_foreign = isinstance(value, IntEnum) and not isinstance(value, enum)
        if isinstance(value, str | numbers.Integral) and not is_foreign:
            for choice in enum:
                if value in (choice.value, choice.name):
                    return choice
        raise unknown(enum.__name__, value, enum.__members__)

    return MemberType(enum.__name__, enum.__name__, coerce)


_INT = MemberType("int", "int", _expecting("an integer", *_INTEGERS, convert=_int64))
_FLOAT = MemberType("float", "float", _expecting("a number", *_REALS, convert=float))
_DIM = MemberType("dim", "Dim", _expecting("a dimension", Expr, *_INTEGERS, str, convert=_dim))
_SCALAR = _expecting("a number", *_REALS, np.bool_, Expr, convert=_exact_number)

MEMBER_TYPES = {
    member_type.name: member_type
    for member_type in (
        _INT,
        _FLOAT,
        _DIM,
        _list_of(_INT),
        _list_of(_FLOAT),
        _list_of(_DIM),
        MemberType("bool", "bool", _expecting("true or false", int, np.bool_, convert=_flag)),
        MemberType("str", "str", _expecting("a string", str, convert=str)),
        MemberType("scalar", "float | Dim", _SCALAR),
        MemberType("type", "TensorType", _expecting("a type", TensorType, convert=_unchanged)),
        MemberType("formula", "Formula", _expecting("a formula", Formula, convert=_unchanged)),
    )
}

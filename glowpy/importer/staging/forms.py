"""What the annotation of an importer's parameter means.

Each annotation comes down to a form, such as "Value" or "Ints". The form says how an input is
passed, and which values an attribute may have.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Collection, Sequence
from functools import partial
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.staging.nodes import SourceGraph
from glowpy.ir.value import Value
from glowpy.runtime.program import Role
from glowpy.support.arrays import Array
from glowpy.types.dims import Dim

Ints = tuple[int, ...]
Dims = tuple[Dim, ...]
Offsets: TypeAlias = Annotated[Dims, "may be negative"]
"""Sizes that are as likely to be negative as not."""
Floats = tuple[float, ...]
Strings = tuple[str, ...]
Code: TypeAlias = int
Codes = tuple[int, ...]
"""Attributes that are strings in the file, and arrive as the codes that stages know them by."""
Deciding: TypeAlias = Annotated[Value, "decides a shape"]
"""An input that decides a shape, so that its contents are known, but arrives as a value."""

DECIDING_FORMS = {
    "Deciding": Role.OFFSET,
    "Offsets": Role.OFFSET,
    "Dims": Role.SIZE,
    "Ints": Role.MEANING,
    "Array": Role.MEANING,
}
"""The forms of the inputs whose contents must be known before the node can be built."""


def _all_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, tuple) and all(isinstance(item, kind) for item in value)


ATTRIBUTE_FORMS: dict[str, Callable[[Any], bool]] = {
    "Any": lambda value: True,
    "int": lambda value: isinstance(value, int),
    "bool": lambda value: isinstance(value, int) and value in (0, 1),
    "float": lambda value: isinstance(value, float),
    "str": lambda value: isinstance(value, str),
    "Ints": _all_of(int),
    "Dims": _all_of(int),
    "Offsets": _all_of(int),
    "Floats": _all_of(float),
    "Strings": _all_of(str),
    "Code": lambda value: isinstance(value, str),
    "Codes": _all_of(str),
    "Array": lambda value: isinstance(value, np.ndarray),
    "SourceGraph": lambda value: isinstance(value, SourceGraph),
}
_FORMS = {"Value", *DECIDING_FORMS, *ATTRIBUTE_FORMS}
_SEQUENCE_FORMS = {int: "Ints", Dim: "Dims", float: "Floats", str: "Strings"}
# For names that the importer's module imports only under TYPE_CHECKING, or inside a function.
_USUAL_NAMES = vars(typing) | {
    "Value": Value,
    "Array": Array,
    "Ints": Ints,
    "Dims": Dims,
    "Offsets": Offsets,
    "Floats": Floats,
    "Strings": Strings,
    "Deciding": Deciding,
}


def form_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> str | None:
    """None if the annotation is not understood. Without one, an attribute may be anything."""
    written = parameter.annotation
    if written is parameter.empty:
        return "Any" if parameter.kind is parameter.KEYWORD_ONLY else "Value"
    # Most annotations name their form, and evaluating one is slow.
    if isinstance(written, str):
        if written.startswith("Annotated[str,"):
            return "str"
        if (name := written.removesuffix(" | None").rpartition(".")[2]) in _FORMS:
            return name
    try:
        return _form_of_type(_evaluated(parameter, function))
    except GlowError:
        return None


def choices_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> Collection[str]:
    """The strings that `Annotated[str, choices]` or a `Literal` admits. Empty means any."""
    if parameter.annotation in ("str", "str | None"):
        return ()
    hint = _evaluated(parameter, function)
    if get_origin(hint) is Annotated:
        choices: Collection[str] = hint.__metadata__[0]
        return choices
    return get_args(hint) if get_origin(hint) is Literal else ()


def _evaluated(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """The annotation as a type, without the None of an optional one."""
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    names = _USUAL_NAMES | getattr(function, "__globals__", {})
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        # Separate locals keep `typing` from reusing what a name meant in another module.
        hint = typing.get_type_hints(holder, names, {}, include_extras=True)["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise GlowError(f"cannot evaluate the annotation of {parameter.name}: {error}") from None
    if get_origin(hint) in (Union, UnionType):
        members = [member for member in get_args(hint) if member is not NoneType]
        return members[0] if len(members) == 1 else hint
    return hint


def _form_of_type(hint: Any) -> str | None:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        named = (name for name in ("Deciding", "Offsets") if hint == _USUAL_NAMES[name])
        return next(named, None) or _form_of_type(arguments[0])
    if origin is Literal:
        return "str" if all(isinstance(choice, str) for choice in arguments) else None
    if origin in (tuple, list, Sequence):
        items = set(arguments) - {...}
        return _SEQUENCE_FORMS.get(items.pop()) if len(items) == 1 else None
    if origin is np.ndarray or origin is (get_origin(Array) or Array):
        return "Array"
    name = getattr(origin, "__name__", None)
    return name if name in _FORMS else None

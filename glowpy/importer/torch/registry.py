"""The table of ATen operators.

An importer takes the builder and then the operator's arguments as its schema orders them, with the
defaults filled in. It takes keyword-only ones by name. A tensor comes as a `Value`, and a dtype as
an `ElemKind`. A symbolic number stays symbolic if the annotation allows, and is otherwise fixed.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, get_args, get_type_hints

from glowpy.types.dims import Expr

Importer = TypeVar("Importer", bound=Callable[..., Any])

_PLAIN_OVERLOADS = ("default", "Tensor", "Scalar")


class Operator:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def symbolic(self) -> set[str]:
        """The parameters that take symbolic numbers."""
        hints = get_type_hints(getattr(self.function, "func", self.function))
        return {name for name, hint in hints.items() if _admits_symbols(hint)}


OPERATORS: dict[str, Operator] = {}
"""By the name of an overload, such as "aten.add.Tensor"."""


def imports(*names: str) -> Callable[[Importer], Importer]:
    """A name such as "max.dim", or such as "add" for the overloads default, Tensor and Scalar.

    One outside ATen starts with its namespace and "::".
    """

    def register(function: Importer) -> Importer:
        for name in names:
            space, _, rest = name.rpartition("::")
            packet, _, overload = rest.partition(".")
            operator = Operator(name, function)
            for each in [overload] if overload else _PLAIN_OVERLOADS:
                OPERATORS[f"{space or 'aten'}.{packet}.{each}"] = operator
        return function

    return register


def _admits_symbols(hint: Any) -> bool:
    return hint in (Expr, object) or any(map(_admits_symbols, get_args(hint)))

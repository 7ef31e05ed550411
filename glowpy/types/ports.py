"""The types of what a program takes and gives. Inside a stage there are only tensors."""

from __future__ import annotations

from typing import Self, TypeAlias

from glowpy.types.dims import Shape
from glowpy.types.interning import Interned
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType, shape_text


class AnyRank(Interned):
    """A tensor of which only the element type is declared."""

    __match_args__ = ("kind",)
    kind: ElemKind

    def __new__(cls, kind: ElemKind) -> Self:
        return cls._intern(kind)

    def __str__(self) -> str:
        return f"{self.kind.text} of any shape"


class StringTensor(Interned):
    """An object array of `str`. Its shape is None if that is not declared."""

    __match_args__ = ("shape",)
    shape: Shape | None

    def __new__(cls, shape: Shape | None) -> Self:
        return cls._intern(shape)

    def __str__(self) -> str:
        return "string of any shape" if self.shape is None else f"string<{shape_text(self.shape)}>"


class MapOf(Interned):
    """A dict. The type of its keys and of its values is "string", or the name of a kind."""

    __match_args__ = ("key", "value")
    key: str
    value: str

    def __new__(cls, key: str, value: str) -> Self:
        return cls._intern(key, value)

    def __str__(self) -> str:
        return f"a map of {self.key} to {self.value}"


class SequenceOf(Interned):
    """A list of arrays, or of dicts."""

    __match_args__ = ("element",)
    element: PortType

    def __new__(cls, element: PortType) -> Self:
        return cls._intern(element)

    def __str__(self) -> str:
        return f"a sequence of {self.element}"


class OptionalOf(Interned):
    """A value, or None."""

    __match_args__ = ("element",)
    element: PortType

    def __new__(cls, element: PortType) -> Self:
        return cls._intern(element)

    def __str__(self) -> str:
        return f"an optional {self.element}"


PortType: TypeAlias = TensorType | AnyRank | StringTensor | MapOf | SequenceOf | OptionalOf


def innermost(type: PortType | None) -> PortType | None:
    """The element type inside any sequences and optionals."""
    while isinstance(type, SequenceOf | OptionalOf):
        type = type.element
    return type

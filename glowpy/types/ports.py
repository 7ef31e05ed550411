"""The types of what a program takes and gives. Inside a stage there are only tensors."""

from __future__ import annotations

from typing import Self, TypeAlias

from glowpy.types.interning import Interned
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


class AnyRank(Interned):
    """A tensor of which only the element type is declared."""

    __match_args__ = ("kind",)
    kind: ElemKind

    def __new__(cls, kind: ElemKind) -> Self:
        return cls._intern(kind)

    def __str__(self) -> str:
        return f"{self.kind.text} of any shape"


class SequenceOf(Interned):
    """A list of arrays."""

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


PortType: TypeAlias = TensorType | AnyRank | SequenceOf | OptionalOf

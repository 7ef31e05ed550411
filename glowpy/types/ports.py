"""The types of what a program takes and gives. Inside a stage there are only tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


@dataclass(frozen=True)
class AnyRank:
    """A tensor of which only the kind is declared."""

    kind: ElemKind

    def __str__(self) -> str:
        return f"{self.kind.text} of any shape"


@dataclass(frozen=True)
class SequenceOf:
    """A list of arrays."""

    element: PortType

    def __str__(self) -> str:
        return f"a sequence of {self.element}"


@dataclass(frozen=True)
class OptionalOf:
    """A value, or None."""

    element: PortType

    def __str__(self) -> str:
        return f"an optional {self.element}"


PortType: TypeAlias = TensorType | AnyRank | SequenceOf | OptionalOf

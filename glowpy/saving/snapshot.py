"""What is saved or pickled of a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from glowpy.ir.types import Array
from glowpy.ir.value import Value

Contents = Callable[[Value], Array]
"""Gives a constant's data, or what a state holds now."""


@dataclass(frozen=True)
class Snapshot:
    """A model's source, from which any machine can compile it. It holds nothing compiled."""

    kind: Literal["onnx", "graph", "function"]
    structure: bytes
    """The model without its weights, as ONNX's protobuf or as IR text."""
    weights: Mapping[str, Array]
    """Only their bytes count, since the structure has their types."""
    notes: Mapping[str, Any]
    """What the structure has no place for, as JSON can hold it."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of `glowpy.options.SAVED` that were given."""

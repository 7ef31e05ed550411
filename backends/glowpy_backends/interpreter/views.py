"""The fixed ranks at which kernels see their operands.

A kernel is compiled for a rank and an element type, never for a shape, so each is compiled rarely.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape


@dataclass(frozen=True)
class Seen:
    """An operand with the shape that its array will have."""

    value: Value
    shape: Sequence[Dim]


@dataclass(frozen=True)
class View:
    """Regroups an operand's axes, given the instruction and the operand's own shape."""

    regroup: Callable[[Any, Shape], Sequence[Dim]]

    def of(self, op: object, value: Value) -> Seen:
        shape = self.regroup(op, value.type.shape)
        assert dims.product(shape) == value.type.size, f"{shape} is no view of {value.type}"
        return Seen(value, shape)


flat = View(lambda op, shape: [dims.product(shape)])
"""One axis."""

rows = View(lambda op, shape: [dims.product(shape[:-1]), dims.product(shape[-1:])])
"""The last axis, and all the others together."""

whole = View(lambda op, shape: shape or [1])
"""The operand's own axes, for instructions whose ranks are fixed anyway."""


def split_at(shape: Sequence[Dim], axis: int) -> Shape:
    return dims.product(shape[:axis]), shape[axis], dims.product(shape[axis + 1 :])


def around(member: str) -> View:
    """Three axes: those before the one that this member names, that one, and those after it."""
    return View(lambda op, shape: split_at(shape, getattr(op, member)))

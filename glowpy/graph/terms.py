"""Arithmetic on graph values with Python's operators, so that a formula reads as one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from glowpy.graph.builder import Builder
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

Operand: TypeAlias = "Term | Dim | float"


@dataclass(frozen=True)
class Term:
    """Each operation adds nodes. Terms broadcast, and a number takes the other operand's type."""

    g: Builder
    value: Value

    def __add__(self, other: Operand) -> Term:
        return self._with(self.g.add, other)

    def __sub__(self, other: Operand) -> Term:
        return self._with(self.g.subtract, other)

    def __rsub__(self, other: Operand) -> Term:
        return self._lifted(other) - self

    def __mul__(self, other: Operand) -> Term:
        return self._with(self.g.multiply, other)

    def __truediv__(self, other: Operand) -> Term:
        """Integers truncate."""
        return self._with(self.g.divide, other)

    def __neg__(self) -> Term:
        return self.apply(self.g.element_neg)

    def __mod__(self, other: Operand) -> Term:
        """The remainder has the sign of the dividend."""
        return self._with(self.g.remainder, other)

    def __pow__(self, other: Operand) -> Term:
        return self._with(self.g.power, other)

    def __and__(self, other: Term) -> Term:
        return self._with(self.g.and_, other)

    def __lt__(self, other: Operand) -> Term:
        return self._with(self.g.compare, other, direction="LT")

    def __gt__(self, other: Operand) -> Term:
        return self._with(self.g.compare, other, direction="GT")

    def __le__(self, other: Operand) -> Term:
        return self._with(self.g.compare, other, direction="LE")

    def __ge__(self, other: Operand) -> Term:
        return self._with(self.g.compare, other, direction="GE")

    def __abs__(self) -> Term:
        return self.apply(self.g.element_abs)

    def equals(self, other: Operand) -> Term:
        return self._with(self.g.compare, other, direction="EQ")

    def sum(self, *axes: int) -> Term:
        """The axes stay, with size 1."""
        x = self.value
        for axis in sorted(axes):
            kept = (1 if number == axis else size for number, size in enumerate(x.type.shape))
            x = self.g.batched_reduce_add(x, axis=axis, dest_type=x.type.with_shape(kept))
        return Term(self.g, x)

    def mean(self, *axes: int) -> Term:
        return self.sum(*axes) / dims.product(self.value.type.shape[axis] for axis in axes)

    def apply(self, method: Callable[[Value], Value]) -> Term:
        return Term(self.g, method(self.value))

    def at_least(self, low: Operand) -> Term:
        return self._with(self.g.max, low)

    def clamp(self, low: Operand, high: Operand) -> Term:
        return self.at_least(low)._with(self.g.min, high)

    def is_within(self, low: Operand, high: Operand) -> Term:
        return (self >= low) & (self <= high)

    def where(self, condition: Term, otherwise: Operand) -> Term:
        operands = (condition.value, self.value, self._lifted(otherwise).value)
        return Term(self.g, self.g.element_select(*self.g.broadcast_together(*operands)))

    def cast(self, kind: ElemKind) -> Term:
        type = self.value.type
        if type.kind is kind:
            return self
        return Term(self.g, self.g.convert_to(self.value, type.with_kind(kind)))

    def reshape(self, *shape: Dim) -> Term:
        return Term(self.g, self.g.reshape(self.value, shape))

    def _lifted(self, other: Operand) -> Term:
        if isinstance(other, Term):
            return other
        return Term(self.g, self.g.full_like(self.value, other))

    def _with(self, method: Callable[..., Value], other: Operand, **options: str) -> Term:
        return Term(self.g, method(self.value, self._lifted(other).value, **options))

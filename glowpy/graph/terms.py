"""Operator overloading for decompositions, with the instructions' semantics for every dtype."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from glowpy.graph.arrays.reducing import sum_over
from glowpy.graph.builder import Builder
from glowpy.ir.operators import Operators
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

Operand: TypeAlias = "Term | Dim | float"


@dataclass(frozen=True)
class Term(Operators):
    """A value together with the builder that its operators use.

    Where a value keeps to numpy, a term keeps to the instructions: a number is converted to the
    other operand's type whatever that is, `/` and `%` truncate, and reduced axes stay.
    """

    g: Builder
    value: Value

    def _operate(self, operation: str, *operands: Any) -> Term:
        g = self.g
        if operation == "[]":
            return Term(g, g.operate(operation, self.value, operands[1]))
        truncating: dict[str, Callable[..., Value]] = {"/": g.divide, "%": g.remainder}
        method = truncating.get(operation) or partial(g.operate, operation)
        return Term(g, method(*(self._lifted(operand).value for operand in operands)))

    def equals(self, other: Operand) -> Term:
        return self._with(self.g.compare, other, direction="EQ")

    def sum(self, *axes: int) -> Term:
        return Term(self.g, sum_over(self.g, self.value, axes))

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
        return Term(
            self.g, self.g.where(condition.value, self.value, self._lifted(otherwise).value)
        )

    def cast(self, kind: ElemKind) -> Term:
        return Term(self.g, self.g.astype(self.value, kind))

    def reshape(self, *shape: Dim) -> Term:
        return Term(self.g, self.g.reshape(self.value, shape))

    def _lifted(self, other: Operand) -> Term:
        if isinstance(other, Term):
            return other
        return Term(self.g, self.g.full_like(self.value, other))

    def _with(self, method: Callable[..., Value], other: Operand, **options: str) -> Term:
        return Term(self.g, method(self.value, self._lifted(other).value, **options))

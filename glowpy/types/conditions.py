"""Conditions on dimensions, which are proven when compiling or else checked at each call."""

from __future__ import annotations

import operator
from numbers import Integral
from typing import Literal

from glowpy.errors import GlowError, unknown
from glowpy.types import dims
from glowpy.types.dims import Dim, Sizes
from glowpy.types.interning import Interned

Relation = Literal["==", "!=", "<="]
_COMPARE = {"==": operator.eq, "!=": operator.ne, "<=": operator.le}


class Condition(Interned):
    """Two sizes are "==", "!=" or "<=". Comparing a symbolic size, as in `n < 5`, gives one too."""

    __match_args__ = ("lhs", "relation", "rhs")
    lhs: Dim
    relation: Relation
    rhs: Dim

    def __new__(cls, lhs: Dim, relation: Relation, rhs: Dim) -> Condition:
        return cls._intern(lhs, relation, rhs)

    def _complete(self) -> None:
        if self.relation not in _COMPARE:
            raise unknown("relation", self.relation, _COMPARE)
        if not all(isinstance(side, Dim | Integral) for side in (self.lhs, self.rhs)):
            raise GlowError(f"a condition compares sizes, not {self.lhs!r} and {self.rhs!r}")

    def __bool__(self) -> bool:
        hint = "a shape rule demands it with `check.at_most`, and a graph with `require`"
        raise TypeError(f"{self} is symbolic: {hint}")

    @property
    def symbols(self) -> set[str]:
        return dims.free_symbols(self.lhs, self.rhs)

    def decide(self) -> bool | None:
        """True or False if that is so at all sizes, otherwise None."""
        lhs, rhs = self.lhs, self.rhs
        if isinstance(lhs, int) and isinstance(rhs, int):
            return bool(_COMPARE[self.relation](lhs, rhs))
        if self.relation == "<=":
            if dims.provably_at_most(lhs, rhs):
                return True
            return False if dims.provably_at_most(rhs + 1, lhs) else None
        if lhs == rhs:
            return self.relation == "=="
        if dims.provably_at_most(lhs + 1, rhs) or dims.provably_at_most(rhs + 1, lhs):
            return self.relation == "!="
        return None

    @property
    def is_hopeless(self) -> bool:
        """Whether it is provably false unless some symbol is 0."""
        positive = {name: dims.symbol(name) + 1 for name in self.symbols}
        lhs, rhs = dims.substitute(self.lhs, positive), dims.substitute(self.rhs, positive)
        return Condition(lhs, self.relation, rhs).decide() is False

    def holds(self, sizes: Sizes) -> bool:
        return self.holds_under(dims.Evaluator(sizes))

    def holds_under(self, evaluate: dims.Evaluator) -> bool:
        return bool(_COMPARE[self.relation](evaluate(self.lhs), evaluate(self.rhs)))

    def negated(self) -> Condition:
        if self.relation == "<=":
            return Condition(self.rhs + 1, "<=", self.lhs)
        return Condition(self.lhs, "!=" if self.relation == "==" else "==", self.rhs)

    def __str__(self) -> str:
        return f"{self.lhs} {self.relation} {self.rhs}"


class Requirements(dict[Condition, str]):
    """What must hold at every call, each with the place and reason to quote if it does not."""

    def include(self, others: Requirements) -> None:
        for condition, reason in others.items():
            self.setdefault(condition, reason)

    def check(self, sizes: Sizes) -> None:
        evaluate = dims.Evaluator(sizes)
        for condition, reason in self.items():
            if not condition.holds_under(evaluate):
                # The symbols of a condition with calls may be a float's bits, which say nothing.
                if dims.has_calls(condition.lhs, condition.rhs):
                    raise GlowError(reason)
                given = ", ".join(f"{name} = {sizes[name]}" for name in sorted(condition.symbols))
                raise GlowError(f"{reason}: this needs {condition}, but {given or 'it is false'}")

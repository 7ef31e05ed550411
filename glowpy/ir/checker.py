"""The assertions that shape rules and a spec's checks are written with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from glowpy.errors import GlowError
from glowpy.ir.value import PENDING, Value
from glowpy.types.conditions import Condition, Requirements
from glowpy.types.dims import Dim, Shape, provably_at_most
from glowpy.types.kinds import KIND_SETS


class Checker:
    """Raises for what is false, and records as a requirement what depends on a symbol."""

    def __init__(
        self, where: object, known: Mapping[Condition, str] = MappingProxyType({})
    ) -> None:
        """`known` has the requirements that the caller already enforces, with their reasons."""
        self.where = where
        self.known = known
        self.requirements = Requirements()

    def that(self, holds: bool, problem: str, hint: str | None = None) -> None:
        """Check what is known now, such as members. For symbolic sizes, use the methods below."""
        if not holds:
            raise GlowError(problem, self.where, hint)

    def require(self, condition: Condition, problem: str) -> None:
        verdict = condition.decide()
        if verdict is None:
            if condition not in self.requirements:
                reason = self.known.get(condition) or f"{self.where}: {problem}"
                self.requirements[condition] = reason
        elif not verdict:
            raise GlowError(f"{problem} (this needs {condition})", self.where)

    def equal(self, a: Dim, b: Dim, problem: str) -> None:
        """Two sizes are equal: now if that can be told, or else at each call."""
        if a != b:
            self.require(Condition(a, "==", b), problem)

    def at_most(self, a: Dim, b: Dim, problem: str) -> None:
        """`a <= b`: now if that can be told, or else at each call."""
        if not provably_at_most(a, b):
            self.require(Condition(a, "<=", b), problem)

    def rank(self, value: Value, rank: int) -> Shape:
        """The value's shape, which must have this rank."""
        if value.type.rank != rank:
            raise self._unfit(value, f"but its rank must be {rank}")
        return value.type.shape

    def rank_at_least(self, value: Value, rank: int) -> Shape:
        """The value's shape, which must have this rank or a higher one."""
        if value.type.rank < rank:
            raise self._unfit(value, f"but needs rank {rank} or more")
        return value.type.shape

    def shape(self, value: Value, shape: Sequence[Dim]) -> None:
        """The value has this shape."""
        if value.type.shape == tuple(shape):
            return
        problem = f"{_describe(value)}, but its shape must be {list(shape)}"
        self.that(value.type.rank == len(shape), problem)
        for actual, expected in zip(value.type.shape, shape, strict=True):
            self.equal(actual, expected, problem)

    def kind(self, value: Value, *admitted: str) -> None:
        """The value's kind is one of those named, or in one of the groups named."""
        for word in admitted:
            if value.type.kind in KIND_SETS[word]:
                return
        raise self._unfit(value, f"but its kind must be {' or '.join(admitted)}")

    def axis(self, axis: int, value: Value) -> Dim:
        """The value's size on `axis`, which it must have."""
        if not 0 <= axis < value.type.rank:
            raise self._unfit(value, f"which has no axis {axis}")
        return value.type.shape[axis]

    def length(self, name: str, items: Sequence[object], length: int) -> None:
        """The member or operand of this name has so many entries."""
        self.that(len(items) == length, f"{name} needs {length} entries, but has {len(items)}")

    def _unfit(self, value: Value, reason: str) -> GlowError:
        return GlowError(f"{_describe(value)}, {reason}", self.where)


def _describe(value: Value) -> str:
    if value.type is PENDING:
        return f"{value} has no type until the shape rule returns one"
    return f"{value} is {value.type}"

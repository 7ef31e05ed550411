"""Formulas: runs of data-parallel instructions that one instruction holds as a member."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from glowpy.ir.value import Value
from glowpy.types.dims import Shape

if TYPE_CHECKING:
    from glowpy.ir.checker import Checker
    from glowpy.ir.instruction import Instruction


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """Computes one element at each position of `shape`.

    A parameter has that shape, but for axes of size 1 along which it repeats. Steps are in value
    form, and the last one gives the result; without steps, the first parameter does.
    """

    shape: Shape
    parameters: tuple[Value, ...]
    steps: tuple[Instruction, ...]

    @property
    def result(self) -> Value:
        return self.steps[-1].writes[0] if self.steps else self.parameters[0]

    def verify(self, check: Checker) -> None:
        check.that(bool(self.steps or self.parameters), "the formula is empty")
        for extent in self.shape:
            check.at_most(0, extent, "the formula's shape is negative")
        for parameter in self.parameters:
            axes = zip(check.rank(parameter, len(self.shape)), self.shape, strict=True)
            check.shape(parameter, [1 if size == 1 else extent for size, extent in axes])
        names = [v.name for v in (*self.parameters, *(v for s in self.steps for v in s.results))]
        check.that(len(set(names)) == len(names), "the formula defines a name twice")
        # Steps see single elements, so they are verified at rank 0.
        element = {p: Value(p.name, p.type.with_shape(())) for p in self.parameters}
        for step in self.steps:
            name = type(step).__name__
            check.that(step.data_parallel, f"{name} is not data-parallel")
            check.that(len(step.writes) == 1, f"{name} does not have exactly one result")
            check.that(all(v in element for v in step.reads), f"{name} reads an undefined value")
            check.rank(step.writes[0], 0)
            element[step.writes[0]] = step.writes[0]
            check.requirements.include(step.clone(element).verify())

    @cached_property
    def _text(self) -> str:
        from glowpy.ir.text.printer import format_formula  # The printer needs this class.

        return format_formula(self)

    def __repr__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

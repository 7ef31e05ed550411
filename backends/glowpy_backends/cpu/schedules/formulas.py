"""Evaluates a fused instruction's formula, a row at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from glowpy.ir.formula import Formula
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import apply_body
from glowpy_backends.cpu.schedules.addressing import repeated_row
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, per_cache_line
from glowpy_backends.loops import Expr
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import broadcast


class FormulaReader:
    """Reads the formula's last parameters from `inputs`."""

    def __init__(self, k: KernelBuilder, formula: Formula, inputs: Sequence[Value]) -> None:
        self._formula = formula
        loaded = formula.parameters[len(formula.parameters) - len(inputs) :]
        self._inputs = {p: k.operand("input", v) for p, v in zip(loaded, inputs, strict=True)}
        self._k = k

    @property
    def cycles_per_vector(self) -> int:
        return 2 * (1 + len(self._inputs) + len(self._formula.steps))

    def values(self, row: Dim) -> Callable[..., Expr]:
        """A function that gives one span of the row's columns, given any first parameters."""
        formula = self._formula
        starts = {
            parameter: self._k.let_index(
                "start", repeated_row(row, parameter.type.shape, formula.shape)
            )
            for parameter in self._inputs
        }

        def read(span: Span, *given: Expr) -> Expr:
            values = dict(zip(formula.parameters, given, strict=False))
            for parameter, buffer in self._inputs.items():
                is_repeated = parameter.type.shape[-1] == 1
                where = starts[parameter] if is_repeated else span + starts[parameter]
                values[parameter] = broadcast(buffer[where], span.lanes)
            for step in formula.steps:
                result = apply_body(step, [values[value] for value in step.reads], span.lanes)
                assert result is not None
                values[step.writes[0]] = result
            return values[formula.result]

        return read


class FormulaWriter(FormulaReader):
    """Writes the formula's result to `dest`."""

    def __init__(
        self, k: KernelBuilder, formula: Formula, dest: Value, inputs: Sequence[Value]
    ) -> None:
        super().__init__(k, formula, inputs)
        self._dest = k.operand("dest", dest)

    def row(self, row: Dim) -> Callable[..., None]:
        """Like `values`, but the function stores them."""
        read = self.values(row)

        def write(span: Span, *given: Expr) -> None:
            self._dest[span + row * self._formula.shape[-1]] = read(span, *given)

        return write

    def prefetch(self, row: Dim, column: Dim, count: int) -> None:
        """Of the result, and of each input that is as large."""
        formula = self._formula
        whole = [buffer for p, buffer in self._inputs.items() if p.type.shape == formula.shape]
        for buffer in (self._dest, *whole):
            for offset in range(0, count, per_cache_line(buffer)):
                self._k.prefetch(buffer.address(row * formula.shape[-1] + column + offset))

"""Evaluates a fused instruction's formula, a row at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from glowpy.ir import generated as ops
from glowpy.ir.formula import Formula
from glowpy.ir.instruction import Instruction
from glowpy.ir.scalars import to_element
from glowpy.ir.value import Value
from glowpy.types.dims import Dim, Shape
from glowpy_backends.cpu.bodies import ELEMENT_TYPES, FUNCTIONS, apply_body
from glowpy_backends.cpu.schedules.addressing import repeated_row
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, per_cache_line
from glowpy_backends.cpu.schedules.packing import Packing
from glowpy_backends.loops import Expr, Type, bit_cast, cast
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import broadcast, index

# LLVM makes nothing of a constant operand of these.
_INDIFFERENT_TO_CONSTANTS = (
    ops.Copy,
    ops.ElementAdd,
    ops.ElementSub,
    ops.ElementCmpEQ,
    ops.ElementCmpNEQ,
    ops.ElementCmpLT,
    ops.ElementCmpLTE,
)
_COSTLY = (*FUNCTIONS, ops.ElementErf, ops.Gelu, ops.ElementPow, ops.ElementFmod)
_CYCLES_PER_COSTLY_STEP = 20


class FormulaReader:
    """Reads the formula's last parameters from `inputs`.

    `shape` is the formula's shape in terms of the kernel's arguments, if it is not compiled in.
    """

    def __init__(
        self, k: KernelBuilder, formula: Formula, inputs: Sequence[Value], shape: Shape = ()
    ) -> None:
        self._formula, self._shape = formula, shape or formula.shape
        loaded = formula.parameters[len(formula.parameters) - len(inputs) :]
        self._inputs = {p: k.operand("input", v) for p, v in zip(loaded, inputs, strict=True)}
        self._passed = {
            step.dest: _as_argument(k, step)
            for step in formula.steps
            if isinstance(step, ops.Splat) and not _is_worth_compiling_in(step, formula)
        }
        self._k = k

    @property
    def cycles_per_vector(self) -> int:
        steps = self._formula.steps
        costly = sum(isinstance(step, _COSTLY) for step in steps)
        return 2 * (1 + len(self._inputs) + len(steps)) + _CYCLES_PER_COSTLY_STEP * costly

    def values(self, row: Dim) -> Callable[..., Expr]:
        """A function that gives one span of the row's columns, given any first parameters."""
        starts = self._starts(row)

        def read(span: Span, *given: Expr) -> Expr:
            values = dict(zip(self._formula.parameters, given, strict=False))
            for parameter, buffer in self._inputs.items():
                is_repeated = self._shape_of(parameter)[-1] == 1
                where = starts[parameter] if is_repeated else span + starts[parameter]
                values[parameter] = broadcast(buffer[where], span.lanes)
            return self._evaluated(values, span.lanes)

        return read

    def packed(self, top: Dim, rows: Span, packing: Packing) -> Expr:
        """The values of short rows that are counted from `top`, along the last axis but one."""
        starts, values = self._starts(top), {}
        for parameter, buffer in self._inputs.items():
            height, width = (1, *self._shape_of(parameter))[-2:]
            across = int(width != 1)
            down = 0 if height == 1 else packing.width if across else 1
            values[parameter] = packing.load(buffer + starts[parameter], rows, (down, across))
        return self._evaluated(values, packing.lanes)

    def _starts(self, row: Dim) -> dict[Value, Dim]:
        return {
            each: self._k.let_index("start", repeated_row(row, self._shape_of(each), self._shape))
            for each in self._inputs
        }

    def _evaluated(self, values: dict[Value, Expr], lanes: int) -> Expr:
        for step in self._formula.steps:
            result = self._passed.get(step.writes[0])
            if result is None:
                result = apply_body(step, [values[value] for value in step.reads], lanes)
            assert result is not None
            values[step.writes[0]] = broadcast(result, lanes)
        return values[self._formula.result]

    def _shape_of(self, parameter: Value) -> Shape:
        axes = zip(parameter.type.shape, self._formula.shape, self._shape, strict=True)
        return tuple(1 if own == 1 != full else seen for own, full, seen in axes)


class FormulaWriter(FormulaReader):
    """Writes the formula's result to `dest`."""

    def __init__(
        self,
        k: KernelBuilder,
        formula: Formula,
        dest: Value,
        inputs: Sequence[Value],
        shape: Shape = (),
    ) -> None:
        super().__init__(k, formula, inputs, shape)
        self._dest = k.operand("dest", dest)

    def row(self, row: Dim) -> Callable[..., None]:
        """Like `values`, but the function stores them."""
        read = self.values(row)

        def write(span: Span, *given: Expr) -> None:
            self._dest[span + row * self._shape[-1]] = read(span, *given)

        return write

    def write_packed(self, top: Dim, rows: Span, packing: Packing) -> None:
        packing.store(self._dest, rows + top, self.packed(top, rows, packing))

    def prefetch(self, row: Dim, column: Dim, count: int) -> None:
        """Prefetches these columns of the result, and of each input that is not broadcast."""
        formula = self._formula
        whole = [buffer for p, buffer in self._inputs.items() if p.type.shape == formula.shape]
        for buffer in (self._dest, *whole):
            for offset in range(0, count, per_cache_line(buffer)):
                self._k.prefetch(buffer.address(row * self._shape[-1] + column + offset))


def _is_worth_compiling_in(splat: ops.Splat, formula: Formula) -> bool:
    """Passing the others lets layers that differ only in a scale or an offset share a kernel."""
    if not isinstance(value := splat.value, int | float):
        return False

    def gains(reader: Instruction) -> bool:
        if isinstance(reader, ops.ElementSelect):
            return value == 0  # A mask does that with one `and`.
        if splat.dest.type.kind.is_float and isinstance(reader, ops.ElementMul | ops.ElementDiv):
            return isinstance(reader, ops.ElementDiv) and abs(math.frexp(value)[0]) == 0.5
        return not isinstance(reader, _INDIFFERENT_TO_CONSTANTS)

    return any(gains(step) for step in formula.steps if splat.dest in step.reads)


def _as_argument(k: KernelBuilder, splat: ops.Splat) -> Expr:
    """Arguments are integers, so a float is passed as its bits."""
    type = ELEMENT_TYPES[splat.dest.type.kind]
    if not isinstance(splat.value, int | float):
        return cast(index(k.argument("constant", splat.value)), type)
    element = to_element(splat.value, splat.dest.type)
    assert element is not None
    bits = index(k.argument("constant", element.view(f"int{type.bits}").item()))
    return bit_cast(cast(bits, Type("i", type.bits)), type) if type.is_float else cast(bits, type)

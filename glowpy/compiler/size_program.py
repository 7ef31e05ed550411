"""Compiles symbolic sizes, guards and requirements to the straight-line code that binding runs."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from glowpy.runtime import plan
from glowpy.runtime.plan import SizeProgram
from glowpy.types import dims
from glowpy.types.conditions import Condition, Requirements
from glowpy.types.dims import Dim
from glowpy.types.tensors import MOST_BYTES, TensorType
from glowpy.types.words import FUNCTIONS

_OPCODES = {"//": plan.DIVIDE, "%": plan.MODULO, "min": plan.MINIMUM, "max": plan.MAXIMUM}
_FUNCTIONS = {name: opcode for opcode, name in enumerate(FUNCTIONS, plan.FIRST_FUNCTION)}
_RELATIONS = {"==": plan.EQUAL, "!=": plan.UNEQUAL, "<=": plan.AT_MOST}
_WORDS = range(-(2**63), 2**63)


class SizeProgramBuilder:
    """Each literal and each distinct operation gets one register."""

    def __init__(
        self,
        inputs: Sequence[TensorType],
        guards: Mapping[Condition, str],
        requirements: Requirements,
        bounded: Mapping[TensorType, str],
    ) -> None:
        """The checks come first, so that a shape mismatch is found before any other failure."""
        shape = [size for type in inputs for size in type.shape]
        extents = dict(enumerate(shape, plan.FIRST_EXTENT))
        self._initial = [0] * (plan.FIRST_EXTENT + len(extents))
        self._operations: dict[tuple[int, int, int], int] = {}
        self._literals = {0: plan.ZERO}
        self._results: dict[Dim, int] = {}
        self._symbols: dict[str, int] = {}
        self._checked = guards, requirements, bounded
        for register, size in extents.items():
            if (name := dims.symbol_name(size)) is not None:
                self._symbols.setdefault(name, register)
        for register, size in extents.items():
            self._check(plan.EQUAL, register, self._polynomial(size), plan.MISFIT)
        self._check_all(guards, plan.MISFIT)
        self._check_all(requirements, plan.REFUSED)
        for type in bounded:
            self._check(plan.AT_MOST, self._span(type), self._literal(MOST_BYTES), plan.REFUSED)

    def register(self, number: Dim | float) -> int:
        """The register that will hold this size, or this float64's bits."""
        if isinstance(number, float):
            return self._literal(struct.unpack("q", struct.pack("d", number))[0])
        if isinstance(number, int) and int(number) in _WORDS:
            return self._literal(int(number))
        if number not in self._results:
            self._results[number] = self._polynomial(number)
        return self._results[number]

    def reserve(self, count: int) -> int:
        """Allocate `count` consecutive registers, and return the first."""
        self._initial += [0] * count
        return len(self._initial) - count

    def finish(self) -> SizeProgram:
        rows = [(code, result, lhs, rhs) for (code, lhs, rhs), result in self._operations.items()]
        operations = np.array(rows, np.int64).reshape(-1, plan.OPERATION_WORDS)
        registers = np.array(self._initial, np.int64).tobytes()
        return SizeProgram(operations, registers, self._symbols, self._results, *self._checked)

    def _check_all(self, conditions: Iterable[Condition], status: int) -> None:
        for condition in conditions:
            lhs, rhs = self._polynomial(condition.lhs), self._polynomial(condition.rhs)
            self._check(_RELATIONS[condition.relation], lhs, rhs, status)

    def _check(self, opcode: int, lhs: int, rhs: int, status: int) -> None:
        if opcode != plan.EQUAL or lhs != rhs:
            self._operations.setdefault((opcode, lhs, rhs), status)

    def _span(self, type: TensorType) -> int:
        """The register of the type's size in bytes, with an empty axis counted as 1."""
        one = self._literal(1)
        extents = [self._apply(plan.MAXIMUM, self._polynomial(size), one) for size in type.shape]
        return self._fold(plan.MULTIPLY, [self._literal(type.kind.itemsize), *extents])

    def _polynomial(self, dim: Dim) -> int:
        terms = []
        for monomial, coefficient in dims.terms_of(dim):
            factors = list(map(self._atom, monomial))
            if coefficient != 1 or not factors:
                factors.append(self._literal(coefficient))
            terms.append(self._fold(plan.MULTIPLY, factors))
        return self._fold(plan.ADD, terms or [plan.ZERO])

    def _atom(self, atom: dims.Atom) -> int:
        if isinstance(atom, dims.Symbol):
            return self._symbols[atom.name]
        if isinstance(atom, dims.Call):
            lhs, rhs, *_ = *map(self._polynomial, atom.operands), plan.ZERO
            return self._apply(_FUNCTIONS[atom.function], lhs, rhs)
        assert isinstance(atom, dims.Operation)
        lhs, rhs = self._polynomial(atom.lhs), self._polynomial(atom.rhs)
        return self._apply(_OPCODES[atom.operator], lhs, rhs)

    def _literal(self, value: int) -> int:
        if value not in self._literals:
            if value in _WORDS:
                self._literals[value] = self.reserve(1)
                self._initial[-1] = value
            else:  # Computing it overflows, which leaves the binding to Python's integers.
                high, low = divmod(value, 2**32)
                shifted = self._apply(plan.MULTIPLY, self._literal(high), self._literal(2**32))
                self._literals[value] = self._apply(plan.ADD, shifted, self._literal(low))
        return self._literals[value]

    def _fold(self, opcode: int, registers: Sequence[int]) -> int:
        return reduce(lambda lhs, rhs: self._apply(opcode, lhs, rhs), registers)

    def _apply(self, opcode: int, lhs: int, rhs: int) -> int:
        if (opcode, lhs, rhs) not in self._operations:
            self._operations[opcode, lhs, rhs] = self.reserve(1)
        return self._operations[opcode, lhs, rhs]

"""Emits indices and addresses.

A polynomial is summed from its outermost terms inwards, and its constant comes last. So each
partial sum is hoisted as far as it can be, and the copies of an unrolled body share all but a
displacement.
"""

from __future__ import annotations

from itertools import groupby

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.loops.function_writer import FunctionWriter, Value
from glowpy_backends.loops.instructions import Instructions
from glowpy_backends.loops.types import BOOL, I64, U64

Displaced = tuple[Value | None, int]
"""A value plus a constant, or only the constant."""

_Terms = tuple[tuple[Value, int], ...]
_ON_CONSTANTS = {"//": dims.floor_div, "%": dims.modulo, "min": dims.minimum, "max": dims.maximum}


class IndexEmitter:
    def __init__(self, writer: FunctionWriter, instructions: Instructions) -> None:
        self._writer, self._instructions = writer, instructions
        self.variables: dict[str, Displaced] = {}

    def __call__(self, dim: Dim) -> Value:
        return self.joined(self.displaced(dim))

    def displaced(self, dim: Dim) -> Displaced:
        terms, constant = self._linear(dim)
        return self._sum(terms) if terms else None, constant

    def joined(self, index: Displaced) -> Value:
        value, constant = index
        if value is None:
            return str(constant)
        return self._writer.pure(f"add i64 {value}, {constant}", value) if constant else value

    def address(self, pointer: Value, offset: Dim) -> Value:
        terms, constant = self._linear(offset)
        if terms:
            pointer = self._writer.recall((pointer, terms)) or self._advanced(pointer, terms)
        return self._plus(pointer, str(constant)) if constant else pointer

    def _advanced(self, start: Value, terms: _Terms) -> Value:
        writer, pointer = self._writer, start

        def depth(term: tuple[Value, int]) -> int:
            return max(writer.depth(term[0]), writer.depth(start))

        for own, group in groupby(sorted(terms, key=depth), key=depth):
            if writer.depth(pointer) < own:
                # Loop strength reduction would try every regrouping of the hoisted terms, and
                # double the time of code generation. It does not look through a freeze.
                pointer = writer.pure(f"freeze ptr {pointer}", pointer)
            pointer = self._plus(pointer, self._sum(tuple(group)))
        writer.remember((start, terms), pointer)
        return pointer

    def _plus(self, pointer: Value, nbytes: Value) -> Value:
        return self._writer.pure(f"getelementptr i8, ptr {pointer}, i64 {nbytes}", pointer, nbytes)

    def _linear(self, dim: Dim) -> tuple[_Terms, int]:
        """Values with their coefficients, and a constant."""
        if isinstance(dim, int):
            return (), dim
        terms, constant = [], 0
        for monomial, coefficient in dim.terms:
            factors = []
            for atom in monomial:
                factor = self._atom(atom)
                if factor[0] is None:
                    coefficient *= factor[1]
                else:
                    factors.append(factor)
            if not factors or not coefficient:
                constant += coefficient
            elif len(factors) == 1:
                ((value, displacement),) = factors
                assert value is not None
                terms.append((value, coefficient))
                constant += coefficient * displacement
            else:
                terms.append((self._product(coefficient, factors), 1))
        return tuple(terms), constant

    def _product(self, coefficient: int, factors: list[Displaced]) -> Value:
        first, *others = sorted(map(self.joined, factors), key=self._writer.depth)
        product = self._scaled(first, coefficient)
        for factor in others:
            product = self._writer.pure(f"mul i64 {product}, {factor}", product, factor)
        return product

    def _scaled(self, value: Value, factor: int) -> Value:
        return value if factor == 1 else self._writer.pure(f"mul i64 {value}, {factor}", value)

    def _sum(self, terms: _Terms) -> Value:
        scaled = [self._scaled(*term) for term in terms]
        total, *others = sorted(scaled, key=self._writer.depth)
        for term in others:
            total = self._writer.pure(f"add i64 {total}, {term}", total, term)
        return total

    def _atom(self, atom: dims.Atom) -> Displaced:
        if isinstance(atom, dims.Symbol):
            return self.variables[atom.name]
        assert isinstance(atom, dims.Operation)
        lhs, rhs = self.displaced(atom.lhs), self.displaced(atom.rhs)
        if lhs[0] is None and rhs[0] is None:
            constant = _ON_CONSTANTS[atom.operator](lhs[1], rhs[1])
            assert isinstance(constant, int)
            return None, constant
        if atom.operator in ("min", "max"):
            a, b = self.joined(lhs), self.joined(rhs)
            return self._instructions.binary(atom.operator, I64, a, b), 0
        return self._divide(atom, self.joined(lhs), self.joined(rhs)), 0

    def _divide(self, atom: dims.Operation, lhs: Value, rhs: Value) -> Value:
        """The floored quotient, or its remainder."""
        pure, build, is_quotient = self._writer.pure, self._instructions, atom.operator == "//"
        if isinstance(atom.rhs, int) and atom.rhs > 0 and atom.rhs.bit_count() == 1:
            shift, mask = f"ashr i64 {lhs}, {atom.rhs.bit_length() - 1}", atom.rhs - 1
            return pure(shift if is_quotient else f"and i64 {lhs}, {mask}", lhs)
        if dims.provably_at_most(0, atom.lhs) and dims.provably_at_most(0, atom.rhs):
            return build.binary("div" if is_quotient else "rem", U64, lhs, rhs)
        # The processor truncates, and indices floor.
        rest = build.binary("rem", I64, lhs, rhs)
        signs_differ = build.compare("<", I64, build.binary("xor", I64, rest, rhs), "0")
        is_above = build.binary("and", BOOL, build.compare("!=", I64, rest, "0"), signs_differ)
        if is_quotient:
            quotient = build.binary("div", I64, lhs, rhs)
            return build.binary("sub", I64, quotient, build.select(I64, is_above, "1", "0"))
        return build.binary("add", I64, rest, build.select(I64, is_above, rhs, "0"))

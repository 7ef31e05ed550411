"""Writes kernels with Python's own statements: `for i in b.range(n)` builds a loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from glowpy.support.names import Names
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.loops import nodes
from glowpy_backends.loops.expressions import constant, first_lanes, index, select
from glowpy_backends.loops.nodes import Expr, Stmt, Variable
from glowpy_backends.loops.types import I32, I64, POINTER, Type


@dataclass(frozen=True)
class Span:
    """A vector's worth of positions, of which only the first `count` exist if that is given."""

    start: Dim
    lanes: int
    count: Dim | None = None

    def __add__(self, offset: Dim) -> Span:
        return Span(self.start + offset, self.lanes, self.count)

    __radd__ = __add__

    @property
    def mask(self) -> Expr | None:
        return None if self.count is None else first_lanes(self.count, self.lanes)

    def or_else(self, vector: Expr, filler: float) -> Expr:
        """The vector, with `filler` at the positions that do not exist."""
        mask = self.mask
        return vector if mask is None else select(mask, vector, filler)


@dataclass(frozen=True)
class Buffer:
    """A typed pointer. Index it with a position for one element, or a `Span` for a vector."""

    builder: LoopBuilder
    pointer: Expr
    element: Type

    def address(self, position: Dim) -> Expr:
        if position == 0:
            return self.pointer
        nbytes = self.element.bits // 8 * self.element.lanes
        return nodes.Address(POINTER, self.pointer, position * nbytes)

    def __add__(self, position: Dim) -> Buffer:
        return Buffer(self.builder, self.address(position), self.element)

    def __getitem__(self, where: Dim | Span) -> Expr:
        if isinstance(where, Span):
            type = self.element.with_lanes(where.lanes)
            return nodes.Load(type, self.address(where.start), where.mask)
        return nodes.Load(self.element, self.address(where), None)

    def __setitem__(self, where: Dim | Span, value: Expr | float) -> None:
        slot = self[where]
        assert isinstance(slot, nodes.Load)
        stored = value if isinstance(value, Expr) else constant(value, slot.type)
        assert stored.type == slot.type, f"storing {stored.type} as {slot.type}"
        self.builder.add(nodes.Store(slot.address, stored, slot.mask))


class LoopBuilder:
    """Builds one kernel. Its first parameters are `symbols`, the sizes that indices may use."""

    def __init__(self, name: str, symbols: Iterable[str] = ()) -> None:
        self._name = name
        self._names = Names()
        self._blocks: list[list[Stmt]] = [[]]
        self._parameters = [self._variable(symbol, I64) for symbol in symbols]
        self._call = [self._variable(name, I64) for name in ("begin", "end", "worker")]
        self.begin, self.end, self.worker = (dims.symbol(v.name) for v in self._call)

    def finish(self) -> nodes.Kernel:
        (statements,) = self._blocks
        begin, end, worker = self._call
        body = nodes.Block(tuple(statements))
        return nodes.Kernel(self._name, tuple(self._parameters), begin, end, worker, body)

    def add(self, statement: Stmt) -> None:
        self._blocks[-1].append(statement)

    def buffer_parameter(self, name: str, element: Type) -> Buffer:
        self._parameters.append(variable := self._variable(name, POINTER))
        return Buffer(self, variable, element)

    def index_parameter(self, name: str) -> Dim:
        self._parameters.append(variable := self._variable(name, I64))
        return dims.symbol(variable.name)

    def allocate(self, name: str, element: Type, count: int = 1) -> Buffer:
        self.add(nodes.Allocate(variable := self._variable(name, POINTER), element, count))
        return Buffer(self, variable, element)

    def let(self, name: str, value: Expr) -> Expr:
        """Evaluate `value` here and now. A bare load is evaluated anew wherever it is used."""
        self.add(nodes.Let(variable := self._variable(name, value.type), value))
        return variable

    def let_index(self, name: str, value: Dim) -> Dim:
        """A name for an index, which must not be negative."""
        if isinstance(value, int) or dims.symbol_name(value):
            return value
        return self.as_index(name, index(value))

    def as_index(self, name: str, value: Expr) -> Dim:
        """An index that is computed from data. Divide or compare it only if it is not negative."""
        self.add(nodes.Let(variable := self._variable(name, I64), value))
        return dims.symbol(variable.name)

    def range(self, name: str, *bounds: Dim, unroll: int = 1) -> Iterator[Dim]:
        """Yields once. What is built meanwhile is the body of a loop over `range(*bounds)`."""
        begin, end = (0, *bounds)[-2:]
        if end - begin == 1:
            yield begin
            return
        variable = self._variable(name, I64)
        self._blocks.append([])
        yield dims.symbol(variable.name)
        body = self._close_block()
        self.add(nodes.For(variable, begin, end, unroll, body))

    def unrolled(self, name: str, count: int) -> Iterator[Dim]:
        return self.range(name, count, unroll=count)

    def items(self) -> Iterator[Dim]:
        """The loop over this call's work items."""
        return self.range("item", self.begin, self.end)

    def spans(self, name: str, extent: Dim, lanes: int, unroll: int = 1) -> Iterator[Span]:
        """Covers `range(extent)`: yields for a loop over whole vectors, and again for the rest."""
        whole, rest = extent // lanes, extent % lanes
        if whole != 0:
            for vector in self.range(name, whole, unroll=unroll):
                yield Span(vector * lanes, lanes)
        if rest != 0:
            with self.when(index(rest) > 0):
                yield Span(whole * lanes, lanes, rest)

    def wide_spans(self, name: str, extent: Dim, lanes: int, vectors: int) -> Iterator[Span]:
        """Like `spans`, but as far as possible several vectors at once.

        LLVM then interleaves their instructions, so that a long formula does not wait on itself.
        """
        width = lanes * vectors
        whole, rest = extent // width, extent % width
        for group in self.range(name, whole) if whole != 0 else ():
            yield Span(group * width, width)
        for span in self.spans(name, rest, lanes):
            yield span + whole * width

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        self._blocks.append([])
        yield
        body = self._close_block()
        self.add(nodes.If(condition, body, nodes.Block(())))

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """The other branch of the `when` that has just ended."""
        branch = self._blocks[-1].pop()
        assert isinstance(branch, nodes.If)
        self._blocks.append([])
        yield
        body = self._close_block()
        self.add(nodes.If(branch.condition, branch.if_true, body))

    def prefetch(self, address: Expr) -> None:
        """Start bringing a line into the second-level cache. Any address is safe."""
        for_reading, second_level, is_data = (constant(flag, I32) for flag in (0, 2, 1))
        self.add(nodes.Call("llvm.prefetch.p0", (address, for_reading, second_level, is_data)))

    def _variable(self, name: str, type: Type) -> Variable:
        return Variable(type, self._names.fresh(name, separator="_"))

    def _close_block(self) -> Stmt:
        return nodes.Block(tuple(self._blocks.pop()))

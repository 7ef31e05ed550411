"""Writes kernels with Python's own statements: `for i in b.range(n)` builds a loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from glowpy.errors import GlowError
from glowpy.support.names import Names
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.loops import nodes
from glowpy_backends.loops.expressions import (
    broadcast,
    cast,
    constant,
    converted,
    first_lanes,
    index,
    select,
)
from glowpy_backends.loops.nodes import Expr, Stmt, Variable
from glowpy_backends.loops.types import I32, I64, POINTER, Type


@dataclass(frozen=True)
class Span:
    """A vector's worth of positions, of which only the first `count` exist if that is given."""

    start: Dim
    lanes: int
    count: Dim | None = None

    def __post_init__(self) -> None:
        _check_indices(self.start, self.count or 0)

    def __add__(self, offset: Dim) -> Span:
        return Span(self.start + offset, self.lanes, self.count)

    __radd__ = __add__

    @property
    def mask(self) -> Expr | None:
        return None if self.count is None else first_lanes(self.count, self.lanes)

    def or_else(self, vector: Expr, filler: Expr | float) -> Expr:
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
        _check_indices(position)
        if position == 0:
            return self.pointer
        return nodes.Address(POINTER, self.pointer, position * self.element.nbytes)

    def __add__(self, position: Dim) -> Buffer:
        return Buffer(self.builder, self.address(position), self.element)

    def __getitem__(self, where: Dim | Span) -> Expr:
        if isinstance(where, Span):
            if self.element.lanes != 1:
                raise GlowError(f"a buffer of {self.element} takes a position, not a span")
            type = self.element.with_lanes(where.lanes)
            return nodes.Load(type, self.address(where.start), where.mask)
        return nodes.Load(self.element, self.address(where), None)

    def __setitem__(self, where: Dim | Span, value: Expr | Dim | float) -> None:
        slot = self[where]
        assert isinstance(slot, nodes.Load)
        value = value if isinstance(value, Expr) else converted(value, slot.type)
        if value.type not in (slot.type, slot.type.scalar):
            hint = "`cast` converts, `reduce` combines lanes, and a `Span` stores a vector"
            raise GlowError(
                f"cannot store {value.type} as {slot.type} at {slot.address}", None, hint
            )
        self.builder.add(nodes.Store(slot.address, broadcast(value, slot.type.lanes), slot.mask))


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
        statements, *unfinished = self._blocks
        if unfinished:
            hint = "Python's `break` and `return` cannot leave a loop of the kernel: use `when`"
            raise GlowError("a loop or a branch was left open", hint=hint)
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
        """Uninitialised stack memory. Indexed only by constants, it stays in registers."""
        self.add(nodes.Allocate(variable := self._variable(name, POINTER), element, count))
        return Buffer(self, variable, element)

    def let(self, name: str, value: Expr) -> Expr:
        """Evaluate `value` here and now. A bare load is evaluated anew wherever it is used."""
        self.add(nodes.Let(variable := self._variable(name, _expression(value).type), value))
        return variable

    def let_index(self, name: str, value: Dim) -> Dim:
        """A name for an index, which must not be negative."""
        if isinstance(value, int) or dims.symbol_name(value):
            return value
        return self.as_index(name, index(value))

    def as_index(self, name: str, value: Expr) -> Dim:
        """An index that is computed from data. Divide or compare it only if it is not negative."""
        if _expression(value).type.is_float or value.type.lanes != 1:
            raise GlowError(f"the index {name} must be one integer, not {value.type}")
        self.add(nodes.Let(variable := self._variable(name, I64), cast(value, I64)))
        return dims.symbol(variable.name)

    def range(self, name: str, *bounds: Dim, unroll: int = 1) -> Iterator[Dim]:
        """Yields once. What is built meanwhile is the body of a loop over `range(*bounds)`."""
        if not isinstance(name, str) or len(bounds) not in (1, 2):
            hint = 'write range("i", end) or range("i", begin, end)'
            raise GlowError("a loop takes a name and one or two bounds", hint=hint)
        _check_indices(*bounds)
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
        """What is built meanwhile runs only if the condition holds."""
        self._blocks.append([])
        yield
        body = self._close_block()
        self.add(nodes.If(as_condition(condition), body, nodes.Block(())))

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """The other branch of the `when` that has just ended."""
        branch = self._blocks[-1].pop() if self._blocks[-1] else None
        if not isinstance(branch, nodes.If) or branch.if_false.children():
            raise GlowError("`otherwise` must come right after a `when`")
        self._blocks.append([])
        yield
        body = self._close_block()
        self.add(nodes.If(branch.condition, branch.if_true, body))

    def prefetch(self, address: Expr) -> None:
        """Start bringing a line into the second-level cache. Any address is safe."""
        for_reading, second_level, is_data = (constant(flag, I32) for flag in (0, 2, 1))
        self.add(nodes.Call("llvm.prefetch.p0", (address, for_reading, second_level, is_data)))

    def _variable(self, name: str, type: Type) -> Variable:
        if not isinstance(name, str):
            raise GlowError(f"a variable's name comes first, and is a string, not {name!r}")
        return Variable(type, self._names.fresh(name, separator="_"))

    def _close_block(self) -> Stmt:
        return nodes.Block(tuple(self._blocks.pop()))


def as_condition(condition: Expr | bool) -> Expr:
    """A bool is refused, since it is mostly what `==` made of two symbolic operands."""
    if isinstance(condition, bool):
        hint = "compare with `equal` or `<`, and turn an index into an expression with `index`"
        raise GlowError(f"Python has already decided this condition as {condition}", hint=hint)
    return _expression(condition)


def _expression(value: object) -> Expr:
    if not isinstance(value, Expr):
        hint = "`index` makes one of an index, and `constant` of a number"
        raise GlowError(f"expected an expression, not {value!r}", hint=hint)
    return value


def _check_indices(*positions: object) -> None:
    for position in positions:
        if not isinstance(position, Dim):
            hint = "a buffer has one axis; `as_index` makes an index of a value that is loaded"
            raise GlowError(f"expected an index, not {position!r}", hint=hint)

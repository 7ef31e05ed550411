"""Instruments a kernel so that its mistakes show: the checked mode's form of a user's schedule.

Loads and stores are held to their buffers, the stack starts poisoned, and the later half of the
work items runs first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.loops import nodes
from glowpy_backends.loops.expressions import constant, index, reduce
from glowpy_backends.loops.nodes import Block, Expr, Kernel, Stmt, Variable, post_order
from glowpy_backends.loops.types import I32, I64
from glowpy_backends.loops.verifier import base_of

_POISON = 0xFF
"""NaN as any float, and -1 as a signed integer."""


def sanitize(kernel: Kernel, nbytes: Mapping[str, Dim], status: Callable[[str], int]) -> Kernel:
    """`nbytes` has the sizes of the pointer parameters. `status` numbers a problem."""
    body = _Bounds(nbytes, status).checked(kernel.body)
    # A builder's own names have no spaces.
    first, last, half = (Variable(I64, name) for name in ("call begin", "call end", "call half"))
    begin, end, turn = (dims.symbol(variable.name) for variable in (first, last, half))
    middle = (begin + end) // 2
    own_begin = nodes.Let(kernel.begin, index(middle + turn * (begin - middle)))
    own_end = nodes.Let(kernel.end, index(end + turn * (middle - end)))
    unless_empty = nodes.If(kernel.begin < kernel.end, body, Block(()))
    halves = nodes.For(half, 0, 2, 1, Block((own_begin, own_end, unless_empty)))
    return Kernel(kernel.name, kernel.parameters, first, last, kernel.worker, Block((halves,)))


class _Bounds:
    def __init__(self, nbytes: Mapping[str, Dim], status: Callable[[str], int]) -> None:
        self._nbytes, self._status = dict(nbytes), status

    def checked(self, statement: Stmt) -> Block:
        return Block(tuple(self._statements(statement)))

    def _statements(self, statement: Stmt) -> Iterator[Stmt]:
        operands = [child for child in statement.children() if isinstance(child, Expr)]
        for node in post_order(*operands):
            if isinstance(node, nodes.Load):
                yield from self._check("reads", node.address, node, node.mask)
        match statement:
            case Block(statements):
                yield from (checked for inner in statements for checked in self._statements(inner))
            case nodes.For(variable, begin, end, unroll, body):
                yield nodes.For(variable, begin, end, unroll, self.checked(body))
            case nodes.If(condition, if_true, if_false):
                yield nodes.If(condition, self.checked(if_true), self.checked(if_false))
            case nodes.Store(address, value, mask):
                yield from self._check("writes", address, value, mask)
                yield statement
            case nodes.Allocate(variable, element, count):
                self._nbytes[variable.name] = nbytes = count * element.nbytes
                yield statement
                yield nodes.Call("memset", (variable, constant(_POISON, I32), index(nbytes)))
            case _:
                yield statement

    def _check(self, verb: str, address: Expr, value: Expr, mask: Expr | None) -> Iterator[Stmt]:
        """A pointer that was loaded from memory has no known buffer, and is not checked."""
        base, offset = base_of(address)
        if not isinstance(base, Variable) or base.name not in self._nbytes:
            return
        step = value.type.scalar.nbytes
        starts = nodes.Ramp(I64.with_lanes(value.type.lanes), index(offset), index(step))
        is_inside = (starts >= 0) & (starts <= index(self._nbytes[base.name] - step))
        is_safe = reduce("and", _in_power_of_two(is_inside if mask is None else is_inside | ~mask))
        yield nodes.Require(is_safe, self._status(f"its schedule {verb} outside {base.name}"))


def _in_power_of_two(vector: Expr) -> Expr:
    """With lanes repeated until `reduce` can take it."""
    lanes = vector.type.lanes
    if (wanted := 1 << (lanes - 1).bit_length()) == lanes:
        return vector
    picks = tuple(lane % lanes for lane in range(wanted))
    return nodes.Shuffle(vector.type.with_lanes(wanted), vector, vector, picks)

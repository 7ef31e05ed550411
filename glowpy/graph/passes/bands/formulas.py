"""A mask as an elementwise formula, which can be simplified for a stretch of its diagonals."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.graph.passes.bands.positions import Linear, stripes
from glowpy.graph.passes.bands.views import KEYS, QUERIES, Index, View, at_source
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.scalars import to_element
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Shape
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

_MOST_NODES = 200
_MOST_NUMBERS = 4
_GROUPS = ("bool", "integer", "float")
# None of these lets the sign of a zero matter to a softmax, so the two zeros count as one number.
_FUNCTIONS: dict[type[Instruction], Callable[..., Any]] = {
    ops.ElementAdd: np.add,
    ops.ElementSub: np.subtract,
    ops.ElementMul: np.multiply,
    ops.ElementMin: np.minimum,
    ops.ElementMax: np.maximum,
    ops.ElementCmpEQ: operator.eq,
    ops.ElementCmpNEQ: operator.ne,
    ops.ElementCmpLT: operator.lt,
    ops.ElementCmpLTE: operator.le,
    ops.ElementAnd: np.logical_and,
    ops.ElementOr: np.logical_or,
    ops.ElementNot: np.logical_not,
    ops.ElementBitwiseAnd: np.bitwise_and,
    ops.ElementBitwiseOr: np.bitwise_or,
    ops.ElementBitwiseNot: np.invert,
    ops.ElementSelect: lambda condition, a, b: a if condition else b,
    ops.ConvertTo: lambda x: x,
}


class Uniform(NamedTuple):
    number: Any
    """A numpy scalar."""


class Striped(NamedTuple):
    """It depends only on `j - i`, and takes the next number after each of the rising `edges`."""

    edges: tuple[Linear, ...]
    numbers: tuple[Any, ...]


class Step(NamedTuple):
    node: Instruction
    operands: tuple[Formula, ...]


Formula = Uniform | Striped | Step | View


class Reader:
    """Reads one mask. What it does not understand stays a view."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._nodes_left = graph, _MOST_NODES

    def read(self, view: View) -> Formula:
        view = at_source(self._graph, view)
        self._nodes_left -= 1
        is_plain = view.value.type.kind.group in _GROUPS
        return (is_plain and self._nodes_left > 0 and self._understood(view)) or view

    def _understood(self, view: View) -> Formula | None:
        if (data := view.constant()) is not None:
            return _of_constant(view, data)
        match node := self._graph.producers.get(view.value):
            case ops.Splat(value=int() | float() as number):
                return Uniform(np.asarray(to_element(number, node.dest.type))[()])
            case ops.ElementCmpLT() | ops.ElementCmpLTE():
                if found := stripes(self._graph, node, view):
                    edges, first = found
                    flags = (np.bool_(first != n % 2) for n in range(len(edges) + 1))
                    return Striped(edges, tuple(flags))
            case ops.Concat() if len(node.inputs) == 2 and view.indices[node.axis].axis == KEYS:
                return self._after_cache(view, node)
            case ops.ConvertTo() if not _converts_as_numpy(node):
                return None
        if node is None or type(node) not in _FUNCTIONS:
            return None
        if any(value.type.kind.group not in _GROUPS for value in node.reads):
            return None
        return Step(node, tuple(self.read(view._replace(value=value)) for value in node.reads))

    def _after_cache(self, view: View, node: ops.Concat) -> Formula | None:
        """Uniform columns for the cache, and then a triangle that would give them the same."""
        cached, new = node.inputs
        past, indices = cached.type.shape[node.axis], list(view.indices)
        indices[node.axis] = Index(KEYS, start := indices[node.axis].start - past)
        left, right = self.read(view._replace(value=cached)), self.read(View(new, tuple(indices)))
        # The cache's keys have `j < -start`, so they are before every edge from there on.
        edges = set(edges_of(right))
        if any(e.data or not dims.provably_at_most(-start - 1, e.constant) for e in edges):
            return None
        if any(isinstance(part, View) for part in _parts(right)):
            return None
        return right if isinstance(left, Uniform) and simplified(right, ()) == left else None


def edges_of(formula: Formula) -> Iterator[Linear]:
    return (edge for part in _parts(formula) if isinstance(part, Striped) for edge in part.edges)


def simplified(formula: Formula, passed: Collection[Linear]) -> Formula:
    """The formula on the diagonals that lie after these edges, and not after the others."""
    match formula:
        case Striped(edges, numbers):
            return Uniform(numbers[sum(edge in passed for edge in edges)])
        case Step(node, operands):
            operands = tuple(simplified(operand, passed) for operand in operands)
            if isinstance(node, ops.ElementSelect) and isinstance(operands[0], Uniform):
                return operands[1 if operands[0].number else 2]
            known = possible_numbers(step := Step(node, operands))
            return Uniform(*known) if known is not None and len(known) == 1 else step
    return formula


def possible_numbers(formula: Formula) -> set[Any] | None:
    """All that an element can be, if that is a few numbers."""
    match formula:
        case Uniform(number):
            return {number}
        case Striped(_, numbers):
            return set(numbers)
        case Step(node, operands):
            given = [possible_numbers(operand) for operand in operands]
            if _fills_all_but_zeros(formula):
                given[2] = {node.results[0].type.dtype.type(0)}
            if len(known := [each for each in given if each is not None]) == len(given):
                function, convert = _FUNCTIONS[type(node)], node.results[0].type.dtype.type
                with np.errstate(all="ignore"):
                    found = {convert(function(*numbers)) for numbers in product(*known)}
                return found if len(found) <= _MOST_NUMBERS else None
    value = formula.value if isinstance(formula, View) else formula.node.results[0]
    return {np.False_, np.True_} if value.type.kind is ElemKind.BOOL else None


def build(g: Builder, formula: Formula, scores: Shape) -> Value:
    """A simplified formula, over no more axes of the scores than it varies along."""
    match formula:
        case Uniform(number):
            return g.splat(TensorType(number.dtype, [1] * len(scores)), value=number.item())
        case Step(node, operands):
            values = g.broadcast_together(*(build(g, operand, scores) for operand in operands))
            type = node.results[0].type.with_shape(values[0].type.shape)
            built: Value = g.rebuild(node, dict(zip(node.reads, values, strict=True)), type)
            return built
    assert isinstance(formula, View)
    return formula.build(g, scores)


def _parts(formula: Formula) -> Iterator[Formula]:
    yield formula
    for operand in formula.operands if isinstance(formula, Step) else ():
        yield from _parts(operand)


def _of_constant(view: View, data: Array) -> Formula | None:
    if (data == data.flat[0]).all():
        return Uniform(data.flat[0])
    if not {QUERIES, KEYS} <= set(view.axes):
        return None
    data = np.moveaxis(data, [view.axes.index(axis) for axis in (QUERIES, KEYS)], (-2, -1))
    matrix = data[(0,) * (data.ndim - 2)]
    if not ((matrix[1:, 1:] == matrix[:-1, :-1]).all() and (data == matrix).all()):
        return None
    diagonals = np.concatenate([matrix[:0:-1, 0], matrix[0]])
    if len(changes := np.flatnonzero(diagonals[1:] != diagonals[:-1])) > _MOST_NUMBERS:
        return None
    lowest = 1 - len(matrix) + view.start_along(QUERIES) - view.start_along(KEYS)
    edges = tuple(Linear(constant=lowest + int(change)) for change in changes)
    return Striped(edges, (*diagonals[changes], diagonals[-1]))


def _converts_as_numpy(node: ops.ConvertTo) -> bool:
    exact = (ElemKind.BOOL, ElemKind.FLOAT32, ElemKind.FLOAT64)
    return node.input.type.kind is ElemKind.BOOL or node.result.type.kind in exact


def _fills_all_but_zeros(step: Step) -> bool:
    """Whether it is `x.masked_fill(x.bool(), ...)`."""
    match step:
        case Step(ops.ElementSelect(), (Step(ops.ConvertTo(), (tested,)), _, kept)):
            return tested == kept
    return False

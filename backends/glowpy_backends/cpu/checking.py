"""Checks a user's schedule against the interpreter, at the sizes where loops have their edges."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from glowpy import api
from glowpy.errors import GlowError
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.model import Model
from glowpy.runtime.random_inputs import random_feeds
from glowpy.support.arrays import Array
from glowpy.support.environment import checking
from glowpy.tools.distance import difference
from glowpy.types import dims
from glowpy.types.dims import Sizes
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.layout.tiles import widest_tile
from glowpy_backends.cpu.schedules.registry import users_kernels
from glowpy_backends.cpu.target import Target, chosen_target

Feeds = dict[str, Array]


def check_schedule(
    op: type[Instruction],
    arguments: Mapping[str, Any],
    *,
    prepare: Callable[[Feeds], Feeds] | None = None,
    tolerance: float = 1e-4,
) -> list[dict[str, int]]:
    """Raise `GlowError` unless the schedule agrees with the interpreter. Returns the sizes tried.

    `arguments` are those of the graph builder's method, with a `TensorType` for each input. Each
    symbol in them takes the sizes around the edges of vectors and tiles, in the checked mode.
    Floats are fed normal numbers and integers 0 or 1, which `prepare` may turn into other feeds.
    """
    check = _Check(op, arguments, prepare or (lambda feeds: feeds), tolerance)
    with checking():
        return check.run(chosen_target())


class _Check:
    def __init__(
        self,
        op: type[Instruction],
        arguments: Mapping[str, Any],
        prepare: Callable[[Feeds], Feeds],
        tolerance: float,
    ) -> None:
        self._op, self._arguments = op, arguments
        self._prepare, self._tolerance = prepare, tolerance
        self._was_scheduled = False

    def run(self, target: Target) -> list[dict[str, int]]:
        graph = self._graph({})
        types = {name: value.type for name, value in graph.inputs.items()}
        symbols = sorted(dims.free_symbols(*(n for type in types.values() for n in type.shape)))
        reference, symbolic = api.compile(graph, "interpreter"), self._compiled(graph, target)
        tried, refusal = [], None
        for sizes, is_compiled_in in _edge_sizes(symbols, target):
            try:
                shapes = {name: type.shape_at(sizes) for name, type in types.items()}
                feeds = self._prepare(random_feeds(types, shapes))
                expected = reference.run(feeds)
            except GlowError as error:  # The instruction does not take these sizes.
                refusal = error
                continue
            self._compare(symbolic, feeds, expected, f"at {sizes}")
            if is_compiled_in:
                static = self._compiled(self._graph(sizes), target)
                self._compare(static, feeds, expected, f"with {sizes} compiled in")
            tried.append(sizes)
        if not any(all(sizes.values()) for sizes in tried):
            hint = "write a size that must be a multiple as a number, or mend the feeds in prepare="
            raise GlowError(f"the interpreter ran at none of the sizes: {refusal}", hint=hint)
        if not self._was_scheduled:
            raise GlowError(f"no schedule of yours accepts this {self._op.__name__}")
        return tried

    def _graph(self, sizes: Sizes) -> Graph:
        g = Builder(Graph(self._op.mnemonic))
        inputs = [field.attribute for field in self._op.operand_fields if field.is_read]

        def argument(given: Any, name: str, is_input: bool) -> Any:
            if isinstance(given, list | tuple):
                return [argument(each, f"{name}{n}", is_input) for n, each in enumerate(given)]
            if isinstance(given, TensorType):
                type = given.with_shape(dims.substitute(size, sizes) for size in given.shape)
                return g.input(name, type) if is_input else type
            return dims.substitute(given, sizes) if isinstance(given, dims.Expr) else given

        given = {n: argument(each, n, n in inputs) for n, each in self._arguments.items()}
        results = g[self._op](**given)
        written = [f.attribute for f in self._op.operand_fields if f.is_written and not f.scratch]
        values = [results] if isinstance(results, Value) else results
        for name, value in zip(written, values, strict=True):
            g.output(name.title(), value)
        return g.graph

    def _compiled(self, graph: Graph, target: Target) -> Model:
        model = api.compile(graph, "cpu", threads=2)
        own = (op for op in model.ir if isinstance(op, self._op))
        self._was_scheduled |= any(users_kernels(op, target) is not None for op in own)
        return model

    def _compare(self, model: Model, feeds: Feeds, expected: Feeds, case: str) -> None:
        where = f"{self._op.__name__} {case}"
        try:
            outputs = model.run(feeds)
        except GlowError as error:
            raise GlowError(error.problem, where, error.hint) from None
        for name, got in outputs.items():
            if (found := difference(name, got, expected[name], self._tolerance)).diverges:
                hint = "NaN, or -1 in an integer, is what memory holds before it is written"
                raise GlowError(f"its schedule gives {name} = {found.detail}", where, hint)


def _edge_sizes(symbols: list[str], target: Target) -> Iterator[tuple[dict[str, int], bool]]:
    """Sizes for the symbols, and whether to try them as constants too, which takes a compilation.

    One symbol varies at a time. The others differ from each other, so that a mix-up shows.
    """
    tile = widest_tile(target)
    steps = (tile.rows, target.lanes, tile.width, 4 * target.lanes)
    edges = sorted({0, 1, 2, 257, *(step + off for step in steps for off in (-1, 0, 1))})
    usual = {symbol: 3 + 2 * number for number, symbol in enumerate(symbols)}
    yield usual, bool(symbols)
    for symbol in symbols:
        for size in edges:
            if size != usual[symbol]:
                yield usual | {symbol: size}, size in (1, 4 * target.lanes, 4 * target.lanes + 1)
    if len(symbols) > 1:
        yield dict.fromkeys(symbols, target.lanes), True

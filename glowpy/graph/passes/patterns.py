"""Patterns that recognise a tree of nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from glowpy.graph.constant_views import constant_data
from glowpy.graph.graph import Graph
from glowpy.ir.generated import Splat
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.dims import Dim

Captures = dict[str, Any]
Pattern = Callable[[Graph, Value, Captures], Iterator[Captures]]
"""Yields the captures, extended, for each way in which the value matches."""


def match(graph: Graph, value: Value, pattern: Pattern) -> Captures | None:
    return next(pattern(graph, value, {}), None)


def uniform(graph: Graph, value: Value) -> float | Dim | None:
    """The number that every element of a float value holds, if that is known."""
    if not value.type.kind.is_float:
        return None
    if splat := graph.producer(value, Splat):
        return splat.value
    data = constant_data(value)
    return float(data.item()) if data is not None and data.size == 1 else None


def var(name: str) -> Pattern:
    """Any value, but the same one wherever the name recurs."""
    return lambda graph, value, found: _bind(found, name, value)


def number(wanted: float | str) -> Pattern:
    """A uniform value: this one, to float32's precision, or any, captured under a name."""

    def matches(graph: Graph, value: Value, found: Captures) -> Iterator[Captures]:
        held = uniform(graph, value)
        if isinstance(wanted, str):
            yield from _bind(found, wanted, held) if held is not None else ()
        elif isinstance(held, int | float):
            is_exact = wanted * 2 == round(wanted * 2) or value.type.kind.itemsize > 4
            if math.isclose(held, wanted, rel_tol=1e-15 if is_exact else 2e-7):
                yield found

    return matches


def node(kind: type[Instruction], *operands: Pattern, named: str | None = None) -> Pattern:
    """The result of such a node, with its operands either way round if it is commutative."""

    def matches(graph: Graph, value: Value, found: Captures) -> Iterator[Captures]:
        if (producer := graph.producer(value, kind)) is None:
            return
        for values in (producer.reads, producer.reads[::-1])[: 1 + kind.commutative]:
            partial = list(_bind(found, named, producer)) if named else [found]
            for pattern, operand in zip(operands, values, strict=True):
                partial = [more for some in partial for more in pattern(graph, operand, some)]
            yield from partial

    return matches


def either(*alternatives: Pattern) -> Pattern:
    return lambda graph, value, found: (
        more for pattern in alternatives for more in pattern(graph, value, found)
    )


def _bind(found: Captures, name: str, item: object) -> Iterator[Captures]:
    if found.get(name, item) == item:
        yield found | {name: item}

"""Lowers a function's instructions by rules that are written with the graph builder."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from glowpy.graph.builder import Builder
from glowpy.graph.emission import Emitter
from glowpy.graph.graph import Graph
from glowpy.ir.function import Function
from glowpy.ir.generated import Copy
from glowpy.ir.instruction import Instruction
from glowpy.ir.operators import lending
from glowpy.ir.passes.lifetimes import tighten_lifetimes
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Value

Expansion = Callable[[Builder, Any], Value | tuple[Value, ...] | None]
"""Computes an instruction's results from its inputs in another way, or declines with None."""


def expand(function: Function, rule: Expansion) -> bool:
    """Replace each instruction that `rule` accepts by the nodes that it builds. True if any was."""
    regions: Regions | None = None
    builder = Builder(Graph(function.name))
    expanded: list[Instruction] = []
    for op in function.instructions:
        if is_bookkeeping(op):
            expanded.append(op)
            continue
        if builder.graph.nodes or builder.graph.requirements:  # Most rules decline, and add none.
            builder = Builder(Graph(function.name))
        graph, builder.origin = builder.graph, op.name
        with lending(builder):
            results = rule(builder, op)
        if results is None:
            expanded.append(op)
            continue
        if regions is None:
            regions = Regions(function.instructions)
        function.requirements.include(graph.requirements)
        emitter = Emitter(graph, function)
        emitter.buffers.update((value, value) for value in op.reads)
        written = [value for field, value in op.uses if field.is_written and not field.scratch]
        pairs = list(
            zip(results if isinstance(results, tuple) else [results], written, strict=True)
        )
        # What the instruction could do in place, the nodes that replace it may not.
        if any(regions[w].may_overlap(regions[r]) for w in written for r in op.reads):
            expanded += emitter.emit(graph.nodes, [])
            expanded += (Copy(dest, emitter.buffer_of(v), name=op.name) for v, dest in pairs)
        else:
            expanded += emitter.emit(graph.nodes, pairs)
    if expanded == function.instructions:
        return False
    function.instructions = expanded
    tighten_lifetimes(function)
    return True

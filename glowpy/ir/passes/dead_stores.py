"""Removes instructions whose results nobody reads."""

from __future__ import annotations

from glowpy.ir.function import Function
from glowpy.ir.passes.dataflow import Dataflow
from glowpy.ir.regions import is_bookkeeping


def remove_dead_stores(function: Function) -> None:
    flow = Dataflow(function)
    live = {flow.end}
    for position in reversed(range(flow.end)):
        op = flow.instructions[position]
        is_read = not live.isdisjoint(flow.readers[position])
        is_useful = is_read and any(value.type.size != 0 for value in op.writes)
        if is_useful or op.side_effects or is_bookkeeping(op):
            live.add(position)
    function.instructions = [
        op for position, op in enumerate(flow.instructions) if position in live
    ]

"""Joins constant gathers along the last two axes, as in a padding, into one pass."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from glowpy.graph.constant_views import constant_data
from glowpy.ir.builder import Builder
from glowpy.ir.function import Function
from glowpy.ir.generated import Gather, TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.dataflow import Dataflow
from glowpy.ir.value import Storage, Value
from glowpy.support.arrays import Array
from glowpy.types import dims

# The table has an index for each place in a plane, so it must serve many of them.
_FEWEST_PLANES, _LARGEST_PLANE = 16, 1 << 16
# Columns that do not follow each other are copied singly, which the second pass may have spared.
_LEAST_CONSECUTIVE_SHARE = 0.75


def join_gathers(function: Function) -> None:
    """Leaves the first gather of each pair to dead-store removal."""
    if sum(isinstance(op, Gather) for op in function) < 2:
        return
    flow = Dataflow(function)

    def rewritten(position: int, op: Instruction) -> Iterator[Instruction]:
        first = _gather_of_rows(flow, position, op) if isinstance(op, Gather) else None
        if not isinstance(op, Gather) or first is None or (places := _places(first, op)) is None:
            yield op
            return
        views = []
        for value in (op.dest, first.data):
            *outer, height, width = value.type.shape
            type = value.type.with_shape((*outer, height * width))
            views.append(Value(function.names.fresh(value.name), type, Storage.VIEW))
            yield TensorView(views[-1], value, ty=type)
        table = Builder(function).constant(f"{views[0].name}.places", places)
        yield op.clone(dest=views[0], data=views[1], indices=table, batch_dims=first.batch_dims)

    function.instructions = [new for pair in enumerate(function) for new in rewritten(*pair)]


def _gather_of_rows(flow: Dataflow, position: int, op: Gather) -> Gather | None:
    """The gather of rows whose result only `op` reads, if `op` gathers the columns of that."""
    source, last = flow.producer(position, op.data), op.data.type.rank - 1
    if source is None or flow.readers[source] != {position} or op.batch_dims != last:
        return None
    first = flow.instructions[source]
    if not isinstance(first, Gather) or first.batch_dims != last - 1:
        return None
    is_overwritten = flow.regions[first.data].may_overlap(flow.regions[op.dest])
    if is_overwritten or flow.writers_between(first.data, source, position):
        return None
    return first if first.dest.type == op.data.type else None


def _places(first: Gather, second: Gather) -> Array | None:
    """The flat positions in a plane. None leaves an index that is out of range to its error."""
    rows, columns = constant_data(first.indices), constant_data(second.indices)
    if rows is None or columns is None or (rows.ndim, columns.ndim) != (1, 1):
        return None
    *outer, height, width = first.data.type.shape
    if not isinstance(height, int) or not isinstance(width, int):
        return None
    is_small = max(rows.size * columns.size, height * width) <= _LARGEST_PLANE
    if not is_small or dims.provably_at_most(dims.product(outer), _FEWEST_PLANES - 1):
        return None
    is_inside = all(((x >= 0) & (x < n)).all() for x, n in ((rows, height), (columns, width)))
    consecutive = np.count_nonzero(np.diff(columns) == 1)
    if not is_inside or consecutive <= _LEAST_CONSECUTIVE_SHARE * columns.size:
        return None
    return np.asarray(rows[:, None] * width + columns, np.int32).ravel()

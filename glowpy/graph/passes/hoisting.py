"""Moves a selection of rows ahead of the layers that work row by row.

A classifier reads one token of its last layer, so the others need not pass through that layer.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from glowpy.graph.arrays.slicing import take
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.shapes.memory import view_start
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape

RULES = Rules()
_MATMULS = (ops.MatMul, ops.FullyConnected, ops.WeightOnlyMatMul)


class _Selection(NamedTuple):
    """Keeps some of the tokens of any tensor that can be seen as `[outer, tokens, width]`."""

    outer: Dim
    tokens: Dim
    kept: Dim
    pick: Callable[[Value], Value]

    def width_of(self, value: Value) -> int | None:
        """Unless a token would end within one of the value's rows."""
        width = dims.floor_div(value.type.size, self.outer * self.tokens)
        if not isinstance(width, int) or width * self.outer * self.tokens != value.type.size:
            return None
        columns = value.type.shape[-1] if value.ndim else None
        return width if isinstance(columns, int) and width and width % columns == 0 else None

    def shape_of(self, value: Value) -> Shape:
        """Of what is kept of the value, as a matrix."""
        width, columns = self.width_of(value), value.type.shape[-1]
        assert width is not None
        return self.outer * self.kept * (width // columns), columns


@RULES.on(ops.Gather, ops.Slice, ops.TensorView)
def hoist_selection(g: Rewriter, root: ops.Gather | ops.Slice | ops.TensorView) -> Value | None:
    source, result = root.reads[0], root.results[0]
    if result.type.size in (0, source.type.size) or source.type.size == 0:
        return None
    if (selection := _selection_of(g, root)) is None or selection.width_of(source) is None:
        return None
    if selection.kept != 1 and not dims.provably_at_most(2 * selection.kept, selection.tokens):
        return None
    nodes = _private_nodes(g, source, selection)
    if not any(isinstance(node, _MATMULS) for node in nodes):
        return None

    hoisted: dict[Value, Value] = {}

    def rows_of(value: Value) -> Value:
        if value not in hoisted:
            width = value.type.size // (selection.outer * selection.tokens)
            picked = selection.pick(g.reshape(value, (selection.outer, selection.tokens, width)))
            hoisted[value] = g.reshape(picked, selection.shape_of(value))
        return hoisted[value]

    for node, operands in reversed(nodes.items()):
        g.origin = root.name  # An index that is out of range is the selection's fault.
        changed = {each: rows_of(each) for each in operands}
        g.origin, old = node.name, node.results[0]
        shape = selection.shape_of(old)
        if isinstance(node, ops.TensorView):
            hoisted[old] = g.reshape(changed[node.src], shape)
        elif isinstance(node, ops.Broadcast):
            row = changed.get(node.src) or g.reshape(node.src, (1, node.src.type.size))
            hoisted[old] = g.broadcast_to(row, shape)
        else:
            members = {"axis": 1} if isinstance(node, ops.BatchedReduceAdd) else {}
            hoisted[old] = g.rebuild(node, changed, old.type.with_shape(shape), **members)
    g.origin = root.name
    return g.reshape(hoisted[source], result.type.shape)


def _selection_of(g: Rewriter, root: ops.Gather | ops.Slice | ops.TensorView) -> _Selection | None:
    whole, part = root.reads[0].type, root.results[0].type
    if isinstance(root, ops.Gather):
        axis, indices = root.batch_dims, root.indices
        outer, tokens = dims.product(whole.shape[:axis]), whole.shape[axis]
        return _Selection(
            outer, tokens, indices.type.size, lambda x: g.gather(x, indices, batch_dims=1)
        )
    if isinstance(root, ops.Slice):
        axes = zip(whole.shape, part.shape, root.starts, root.steps, strict=True)
        cut = [n for n, (size, kept, *way) in enumerate(axes) if (kept, *way) != (size, 0, 1)]
        if len(cut) != 1:
            return None
        axis = cut[0]
        outer, tokens = dims.product(whole.shape[:axis]), whole.shape[axis]
        span = root.starts[axis], part.shape[axis], root.steps[axis]
    else:
        if whole.with_shape(part.shape) != part or not whole.shape or not whole.is_static:
            return None
        width = whole.shape[-1]
        if view_start(root) % width != 0 or part.size % width != 0:
            return None
        outer, tokens = 1, whole.size // width
        span = view_start(root) // width, part.size // width, 1
    return _Selection(outer, tokens, span[1], lambda x: take(g, x, {1: span}))


def _private_nodes(
    g: Rewriter, source: Value, selection: _Selection
) -> dict[Instruction, list[Value]]:
    """The row-wise nodes that only the selection needs, last first, with their row operands."""
    nodes: dict[Instruction, list[Value]] = {}
    uses, pending = Counter[Value](), [source]
    while pending:
        uses[value := pending.pop()] += 1
        node = g.graph.producer(value)
        if node is None or len(node.results) > 1 or node.side_effects or value in node.reads:
            continue
        operands = _row_operands(node)
        # Nothing is lost by repeating a node that is the same for all rows.
        if operands and uses[value] != g.use_counts[value]:
            continue
        if operands is not None and all(map(selection.width_of, operands)):
            nodes.pop(node, None)
            nodes[node] = operands
            pending += operands
    return nodes


def _row_operands(node: Instruction) -> list[Value] | None:
    """Those whose rows give the result's rows, one by one. None if it does not work that way."""
    result = node.results[0].type
    match node:
        case ops.TensorView(src=src):
            is_reshape = (
                src.type.size == result.size and src.type.with_shape(result.shape) == result
            )
            return [src] if is_reshape else None
        case ops.Broadcast(src=src) if set(src.type.shape[:-1]) <= {1}:
            return []
        case ops.Broadcast(src=src) if src.type.shape[:-1] == result.shape[:-1]:
            return [src]
        case ops.BatchedReduceAdd(batch=src) if result.shape == (*src.type.shape[:-1], 1):
            return [src] if node.axis == result.rank - 1 else None
        case ops.LayerNormalization() if node.scale.ndim > 1:
            return None
    if isinstance(node, (*_MATMULS, ops.LayerNormalization)):
        return [node.reads[0]] if node.reads[0] not in node.reads[1:] else None
    return list(node.reads) if node.data_parallel or isinstance(node, ops.ConvertTo) else None

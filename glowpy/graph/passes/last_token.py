"""Cuts an output `[batch, tokens, width]` to its last token, before the matmul that makes it."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim

_MATMULS = (ops.MatMul, ops.FullyConnected, ops.WeightOnlyMatMul)
_MOST_DEPTH = 32
"""How far back from the output a matmul is looked for."""


def keep_last_token(graph: Graph, output: str) -> None:
    g, whole = Builder(graph), graph.outputs[output]
    if whole.type.rank != 3:
        problem = f"it is {whole.type}, and last_token= needs [batch, tokens, width]"
        raise GlowError(problem, f"output {output!r}")
    batch, tokens, width = whole.type.shape
    g.origin = output
    g.require(Condition(1, "<=", tokens), "last_token= needs at least one token")
    rows = _LastRows(g, batch, tokens, width).of(whole, _MOST_DEPTH)
    graph.outputs[output] = g.reshape(rows, (batch, 1, width))


class _LastRows:
    """Gives `[batch, width]` of values that have as many elements as the output."""

    def __init__(self, g: Builder, batch: Dim, tokens: Dim, width: Dim) -> None:
        self._g, self._batch, self._tokens, self._width = g, batch, tokens, width
        self._known: dict[Value, Value] = {}

    def of(self, value: Value, depth: int) -> Value:
        if value not in self._known:
            node = self._g.graph.producer(value) if depth else None
            found = self._computed(node, depth - 1) if node else None
            self._known[value] = found or self._sliced(value, self._width)
        return self._known[value]

    def _computed(self, node: Instruction, depth: int) -> Value | None:
        """None unless the node can compute just those rows."""
        g, (result, *others) = self._g, node.results
        if others or node.side_effects or result in node.reads:
            return None
        type = result.type.with_shape((self._batch, self._width))
        has_rows = result.type.shape[-1:] == (self._width,)
        if isinstance(node, ops.TensorView) and node.src.type.nbytes == result.type.nbytes:
            is_reshape = node.src.type.size == result.type.size
            return g.tensor_view(self.of(node.src, depth), type) if is_reshape else None
        if isinstance(node, ops.Broadcast) and has_rows and set(node.src.type.shape[:-1]) <= {1}:
            return g.broadcast_to(g.reshape(node.src, (1, node.src.type.size)), type.shape)
        if isinstance(node, _MATMULS) and has_rows and node.reads[0] not in node.reads[1:]:
            operands = {node.reads[0]: self._sliced(node.reads[0], node.reads[0].type.shape[1])}
        elif node.data_parallel or isinstance(node, ops.ConvertTo):
            operands = {each: self.of(each, depth) for each in node.reads}
        else:
            return None
        rebuilt: Value = g.rebuild(node, operands, type)
        return rebuilt

    def _sliced(self, value: Value, columns: Dim) -> Value:
        g, batch, tokens = self._g, self._batch, self._tokens
        cut = take(g, g.reshape(value, (batch, tokens, columns)), {1: (tokens - 1, 1, 1)})
        return g.reshape(cut, (batch, columns))

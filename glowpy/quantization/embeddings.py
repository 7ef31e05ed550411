"""Row-wise quantization of embedding tables: each row gets its own scale and offset."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.generated import EmbeddingBag, Gather, SparseLengthsSum, SparseLengthsWeightedSum
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.quantization.layer import Layer, QuantizedTypes
from glowpy.quantization.weights import Weights, is_weight
from glowpy.types import dims
from glowpy.types.kinds import FUSED_LAYOUTS
from glowpy.types.tensors import TensorType

# Below this, a row's scale and offset take away most of what quantizing saves.
_FEWEST_COLUMNS = 8


def _gathered(g: Builder, node: Gather, table: Value) -> Value:
    count, row_bytes = node.indices.type.size, table.type.shape[1]
    rows = g.gather(table, g.reshape(node.indices, [count]))
    columns = FUSED_LAYOUTS[table.type.kind].columns(row_bytes)
    return g.dequantize(rows, TensorType("float32", (count, columns)))


def _summed(g: Builder, node: SparseLengthsSum, table: Value) -> Value:
    ones = g.splat(node.indices.type.with_kind("float32"), value=1)
    return g.fused_rowwise_quantized_sparse_lengths_weighted_sum(
        table, ones, node.indices, node.lengths, **node.members
    )


def _weighted(g: Builder, node: SparseLengthsWeightedSum, table: Value) -> Value:
    return g.fused_rowwise_quantized_sparse_lengths_weighted_sum(
        table, node.weights, node.indices, node.lengths, **node.members
    )


def _bagged(g: Builder, node: EmbeddingBag, table: Value) -> Value:
    return g.embedding_bag_byte_rowwise_offsets(
        table, node.weights, node.indices, node.offsets, **node.members
    )


_ON_FUSED_ROWS: dict[type[Instruction], Callable[[Builder, Any, Value], Value]] = {
    Gather: _gathered,
    SparseLengthsSum: _summed,
    SparseLengthsWeightedSum: _weighted,
    EmbeddingBag: _bagged,
}


@dataclass(frozen=True, eq=False)
class EmbeddingLookup(Layer):
    table: Value
    weights: Weights

    def quantized(self, g: Builder, types: QuantizedTypes) -> Value:
        rows = _ON_FUSED_ROWS[type(self.node)](g, self.node, self.weights.packed(g, self.table))
        wanted = rows.type.with_shape((rows.type.shape[0], self.table.type.shape[1]))
        if rows.type != wanted:
            rows = g.extract_tensor(rows, wanted, offsets=(0, 0))
        return g.reshape(rows, self.result.type.shape)


def find_embedding_lookups(graph: Graph, weights: Weights) -> Iterator[Layer]:
    for node in graph.nodes:
        if type(node) in _ON_FUSED_ROWS and not node.members.get("batch_dims"):
            (table,) = node.values_of("Data")
            is_matrix = table.type.rank == 2 and is_weight(table)
            if is_matrix and dims.provably_at_most(_FEWEST_COLUMNS, table.type.shape[1]):
                yield EmbeddingLookup(node, table, weights)

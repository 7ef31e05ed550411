"""Gradients of lookups and bags.

A table's gradient is always an EmbeddingGrad, from whose operands the trainer updates only the
rows that were used.
"""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


def table_gradient(g: Builder, table: Value, indices: Term, rows: Value) -> Value:
    """`rows` has a gradient for each of `indices`, of which the negative ones name no row."""
    count = indices.value.type.size
    rows = g.reshape(rows, (count, *table.type.shape[1:]))
    return g.embedding_grad(indices.cast(ElemKind.INT64).reshape(count).value, rows, table.type)


@gradient(ops.Embedding)
def embedding(g: Builder, node: ops.Embedding, grad: Value) -> Gradients:
    indices = Term(g, node.indices)
    is_used = indices.equals(node.pad_idx).apply(g.element_not)
    return [table_gradient(g, node.weights, indices.where(is_used, -1), grad)]


@gradient(ops.LengthsSum)
def lengths_sum(g: Builder, node: ops.LengthsSum, grad: Value) -> Gradients:
    every_row = _positions(g, node.data.type.shape[0]).value
    return [g.sparse_lengths_sum_grad(node.data, every_row, node.lengths, grad)]


@gradient(ops.SparseLengthsSum)
def sparse_lengths_sum(g: Builder, node: ops.SparseLengthsSum, grad: Value) -> Gradients:
    ones = g.splat(node.indices.type.with_kind(grad.type.kind), value=1)
    return _of_bags(g, node.data, ones, node.indices, node.lengths, grad)[:1]


@gradient(ops.SparseLengthsWeightedSum)
def weighted_sum(g: Builder, node: ops.SparseLengthsWeightedSum, grad: Value) -> Gradients:
    return _of_bags(g, node.data, node.weights, node.indices, node.lengths, grad)


@gradient(ops.EmbeddingBag)
def embedding_bag(g: Builder, node: ops.EmbeddingBag, grad: Value) -> Gradients:
    """As a sum over lengths, whose first bag holds what lies before the first offset."""
    bags, *row = grad.type.shape
    one = TensorType("int32", [1])
    end = g.splat(one, value=node.indices.type.size)
    bounds = g.concat(g.splat(one, value=0), node.offsets, end, axis=0)
    starts, ends = (
        Term(g, g.extract_tensor(bounds, one.with_shape([bags + 1]), offsets=[first]))
        for first in (0, 1)
    )
    is_padding = (starts > ends).cast(ElemKind.INT32).apply(g.cum_sum)
    lengths = (ends - starts).where(is_padding.equals(0), 0).value
    grad = g.concat(g.splat(grad.type.with_shape((1, *row)), value=0), grad, axis=0)
    first = Term(g, g.extract_tensor(lengths, one, offsets=[0]))
    return _of_bags(g, node.data, node.weights, node.indices, lengths, grad, first)


def _of_bags(
    g: Builder,
    table: Value,
    weights: Value,
    indices: Value,
    lengths: Value,
    grad: Value,
    first: Term | int = 0,
) -> Gradients:
    """The Grad instruction writes a whole table, so it gets one with a row for each index."""
    positions, named = _positions(g, indices.type.size), Term(g, indices)
    is_used = (positions >= first) & (positions < Term(g, lengths).sum(0))
    rows = g.gather(table, named.where(is_used, 0).value)
    of_rows, of_weights = g.sparse_lengths_weighted_sum_grad(
        rows, weights, positions.value, lengths, grad
    )
    return [table_gradient(g, table, named.where(is_used, -1), of_rows), of_weights]


def _positions(g: Builder, count: Dim) -> Term:
    return Term(g, g.iota(TensorType("int32", [count])))

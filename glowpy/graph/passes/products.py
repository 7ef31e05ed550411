"""Rules that spare a matmul the copy of a large operand. They run once attention has been found."""

from __future__ import annotations

from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir.generated import BatchMatMul, Broadcast, MatMul, TensorView, Transpose
from glowpy.ir.value import Value
from glowpy.types import dims

RULES = Rules()


@RULES.on(MatMul)
def put_vector_first(g: Rewriter, node: MatMul) -> Value | None:
    """A transposed matrix times a column is that column, as a row, times the matrix."""
    turned, (depth, columns) = g.graph.producer(node.lhs, Transpose), node.rhs.type.shape
    if turned is None or turned.shuffle != (1, 0) or columns != 1 or not _is_plain(node):
        return None
    return g.reshape(g.mat_mul(g.reshape(node.rhs, (1, depth)), turned.src), node.dest.type.shape)


@RULES.on(BatchMatMul)
def stack_rows_of_shared_operand(g: Rewriter, node: BatchMatMul) -> Value | None:
    """Neighbouring products that repeat their right operand are one product with more rows."""
    view = g.graph.producer(node.rhs, TensorView)
    repeating = g.graph.producer(view.src if view else node.rhs, Broadcast)
    if repeating is None or repeating.dest.type.size != node.rhs.type.size or not _is_plain(node):
        return None
    own, full, matrix = repeating.src.type.shape, repeating.dest.type.shape, node.rhs.type.shape[1:]
    kept = max((axis + 1 for axis, size in enumerate(own[:-2]) if size != 1), default=0)
    if own[-2:] != matrix or full[-2:] != matrix or own[:kept] != full[:kept]:
        return None
    count, (_, rows, depth) = dims.product(own[:kept]), node.lhs.type.shape
    stacked = g.reshape(node.lhs, (count, dims.product(full[kept:-2]) * rows, depth))
    product = g.batch_mat_mul(stacked, g.reshape(repeating.src, (count, *matrix)))
    return g.reshape(product, node.dest.type.shape)


def _is_plain(node: MatMul | BatchMatMul) -> bool:
    """A quantized result has parameters that a new product would not be given."""
    return not node.dest.type.kind.is_quantized

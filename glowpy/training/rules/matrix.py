"""Gradients of matmuls."""

from __future__ import annotations

from functools import partial

from glowpy.graph.builder import Builder
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient


@gradient(ops.MatMul, ops.BatchMatMul)
def matmul(g: Builder, node: ops.MatMul | ops.BatchMatMul, grad: Value) -> Gradients:
    return _of_matmul(g, node.lhs, node.rhs, grad)


@gradient(ops.FullyConnected)
def fully_connected(g: Builder, node: ops.FullyConnected, grad: Value) -> Gradients:
    return [*_of_matmul(g, node.src, node.weights, grad), g.batched_reduce_add(grad, axis=0)]


@gradient(ops.BatchedPairwiseDotProduct)
def pairwise(g: Builder, node: ops.BatchedPairwiseDotProduct, grad: Value) -> Gradients:
    """The builder has no method for a node whose number of results varies."""
    results = [Value(g.origin, value.type) for value in node.inputs]
    return g.add_node(
        ops.BatchedPairwiseDotProductGrad(grad, results, node.inputs, name=g.origin, **node.members)
    )


def _of_matmul(g: Builder, lhs: Value, rhs: Value, grad: Value) -> list[Value]:
    multiply, swap = (g.mat_mul, (1, 0)) if grad.type.rank == 2 else (g.batch_mat_mul, (0, 2, 1))
    turned = partial(g.transpose, shuffle=swap)
    # Where the weights are stored transposed, this last transpose cancels against their own.
    is_turned = (inner := g.graph.producer(rhs, ops.Transpose)) and inner.shuffle == swap
    of_rhs = turned(multiply(turned(grad), lhs)) if is_turned else multiply(turned(lhs), grad)
    return [multiply(grad, turned(rhs)), of_rhs]

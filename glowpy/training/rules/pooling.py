"""Gradients of pools."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient
from glowpy.training.rules.movement import summed_at


@gradient(ops.MaxPool, ops.MaxPoolWithArgmax)
def max_pool(
    g: Builder, node: ops.MaxPool | ops.MaxPoolWithArgmax, grad: Value, *_: None
) -> Gradients:
    dest, argmax = g.max_pool_with_argmax(node.src, **node.members)
    return [g.max_pool_with_argmax_grad(dest, node.src, argmax, grad, **node.members)]


@gradient(ops.SlidingMax)
def sliding_max(g: Builder, node: ops.SlidingMax, grad: Value, _: None) -> Gradients:
    """A window that holds no element names the position 0, and must send nothing there."""
    is_occupied, _positions = g.sliding_max(g.full_like(node.src, 1), **node.members)
    return [summed_at(g, node.argmax, g.element_mul(grad, is_occupied), node.src.type)]


@gradient(ops.BoxMax)
def box_max(g: Builder, node: ops.BoxMax, grad: Value, _: None) -> Gradients:
    is_occupied, _positions = g.box_max(g.full_like(node.src, 1), node.boxes)
    return [summed_at(g, node.argmax, g.element_mul(grad, is_occupied), node.src.type), None]


@gradient(ops.AvgPool)
def avg_pool(g: Builder, node: ops.AvgPool, grad: Value) -> Gradients:
    return [g.avg_pool_grad(node.dest, node.src, grad, **node.members)]


@gradient(ops.AdaptiveAvgPool)
def adaptive_avg_pool(g: Builder, node: ops.AdaptiveAvgPool, grad: Value) -> Gradients:
    return [g.adaptive_avg_pool_grad(node.dest, grad, node.src.type)]

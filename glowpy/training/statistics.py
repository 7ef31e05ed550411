"""Batch normalization in training mode."""

from __future__ import annotations

from collections.abc import Collection

from glowpy.errors import GlowError
from glowpy.graph.graph import Graph
from glowpy.graph.rewriting import Rewriter, sweep
from glowpy.graph.rules import rewrite
from glowpy.graph.terms import Term
from glowpy.ir.generated import BatchNormalization
from glowpy.ir.value import Value
from glowpy.training.rules.normalization import batch_normalized
from glowpy.types import dims


def use_batch_statistics(graph: Graph, weights: Collection[Value]) -> None:
    """Where Mean and Var are weights, normalise by the batch's own.

    The updated running averages are added as outputs, under their names.
    """

    def normalize(g: Rewriter, node: BatchNormalization) -> Value:
        running = [node.mean, node.var]
        if node.mean not in weights and node.var not in weights:
            return batch_normalized(g, node, *node.reads)
        if not all(value in weights and g.has_one_use(value) for value in running):
            problem = f"{node.mean} and {node.var} must both be trained and used nowhere else"
            raise GlowError(problem, f"BatchNormalization {node.name!r}", "or freeze both")
        x = Term(g, node.src).cast(node.mean.type.kind)
        others = [axis for axis in range(node.src.type.rank) if axis != node.channel_idx]
        mean = x.mean(*others)
        centred = x - mean
        variance = (centred * centred).mean(*others)
        count = dims.product(node.src.type.shape[axis] for axis in others)
        unbiased = variance * count / dims.maximum(count - 1, 1)
        for old, new in zip(running, (mean, unbiased), strict=True):
            kept, learnt = Term(g, old) * node.momentum, new * (1 - node.momentum)
            g.output(old.name, (kept + learnt.reshape(*old.type.shape)).value)
        parameters = node.scale, node.bias, mean.value, variance.value
        return batch_normalized(g, node, node.src, *parameters)

    sweep(graph, [rewrite(BatchNormalization)(normalize)], {})

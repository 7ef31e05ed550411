"""Graph passes, and the order in which they run."""

from __future__ import annotations

from glowpy.graph.graph import Graph
from glowpy.graph.passes import (
    algebra,
    attention,
    batch_norm,
    integers,
    layout,
    movement,
    recognition,
    rescaling,
    weights,
)
from glowpy.graph.passes.folding import Evaluator, fold_constants
from glowpy.graph.passes.rewriting import rewrite_graph
from glowpy.watching import passed


def optimise(graph: Graph, evaluate: Evaluator, weight_format: str | None = None) -> None:
    simplify = [*movement.RULES, *algebra.RULES]
    rewrite_graph(graph, simplify)
    passed("simplify", graph)
    fold_constants(graph, evaluate, sparing=weights.widens_weights)
    if weight_format:
        weights.compress_weights(graph, weight_format)
    if any(weights.is_narrow(value) for node in graph.nodes for value in node.reads):
        rewrite_graph(graph, [*simplify, *integers.RULES, *weights.RULES])
        fold_constants(graph, evaluate)
    passed("fold_constants", graph)
    rewrite_graph(graph, [*simplify, *recognition.RULES, *attention.RULES, *batch_norm.RULES])
    rewrite_graph(graph, [*simplify, *layout.RULES, *rescaling.RULES])

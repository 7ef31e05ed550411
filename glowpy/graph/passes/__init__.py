"""Graph passes, and the order in which they run."""

from __future__ import annotations

from glowpy.graph.graph import Graph
from glowpy.graph.passes import algebra, attention, batch_norm, layout, movement, phase, recognition
from glowpy.graph.passes.bands import recognition as bands
from glowpy.graph.passes.folding import Evaluator, fold_constants
from glowpy.graph.passes.quantized import integer_matmul, requantize, weight_only
from glowpy.graph.passes.rewriting import rewrite_graph
from glowpy.ir.observer import passed


def optimise(graph: Graph, evaluate: Evaluator, weight_format: str | None = None) -> None:
    simplify = [*movement.RULES, *algebra.RULES]
    rewrite_graph(graph, simplify)
    passed("simplify", graph)
    fold_constants(graph, evaluate, sparing=weight_only.widens_weights)
    if weight_format:
        weight_only.compress_weights(graph, weight_format)
    if any(weight_only.is_low_precision(value) for node in graph.nodes for value in node.reads):
        rewrite_graph(graph, [*simplify, *integer_matmul.RULES, *weight_only.RULES])
        fold_constants(graph, evaluate)
    passed("fold_constants", graph)
    recognise = [*recognition.RULES, *phase.RULES, *attention.RULES, *bands.RULES]
    rewrite_graph(graph, [*simplify, *recognise, *batch_norm.RULES])
    rewrite_graph(graph, [*simplify, *layout.RULES, *requantize.RULES])

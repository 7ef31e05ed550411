"""The gradient of attention. Its weights are computed again, so that nothing need keep them."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.graph.lowering.attention import attention_weights, masked_scores, weighted_values
from glowpy.ir.generated import Attention
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient, through
from glowpy.training.rules.normalization import before_soft_max


@gradient(Attention)
def attention(g: Builder, node: Attention, grad: Value) -> Gradients:
    def result(weights: Value, values: Value) -> Value:
        return weighted_values(g, node.clone(values=values), weights)

    def scores(query: Value, key: Value, *masks: Value) -> Value:
        return masked_scores(g, node.clone(query=query, key=key, masks=masks))

    weights = attention_weights(g, node)
    of_weights, of_values = through(g, result, (weights, node.values), grad)
    assert of_weights is not None
    # Going by the weights, and not by the softmax, a row that ZeroUndefined cleared passes nothing.
    of_scores = before_soft_max(g, weights, of_weights)
    of_query, of_key, *of_masks = through(g, scores, (node.query, node.key, *node.masks), of_scores)
    return [of_query, of_key, of_values, *of_masks]

"""Rules that find LayerNorm, GELU and embedding bags where an exporter has spelled them out."""

from __future__ import annotations

import math

from glowpy.graph.passes.patterns import Pattern, either, match, node, number, var
from glowpy.graph.passes.rewriting import Rewriter, Rules
from glowpy.ir.generated import (
    BatchedReduceAdd,
    Broadcast,
    ElementAdd,
    ElementDiv,
    ElementErf,
    ElementMul,
    ElementSqrt,
    ElementSub,
    Gather,
    Tanh,
)
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

RULES = Rules()
X = var("x")


def _mean(of: Pattern, name: str) -> Pattern:
    return node(ElementDiv, node(BatchedReduceAdd, of, named=name), number("count"))


_CENTRED = node(ElementSub, X, node(Broadcast, _mean(X, "sum")), named="centring")
_VARIANCE = _mean(node(ElementMul, _CENTRED, _CENTRED), "sum_of_squares")
_DEVIATION = node(ElementSqrt, node(ElementAdd, _VARIANCE, number("epsilon")))
_NORMALIZED = node(ElementDiv, _CENTRED, node(Broadcast, _DEVIATION))
_LAYER_NORM = node(
    ElementAdd,
    node(ElementMul, _NORMALIZED, node(Broadcast, var("scale"))),
    node(Broadcast, var("bias")),
)


@RULES.on(ElementAdd)
def recognise_layer_norm(g: Rewriter, root: ElementAdd) -> Value | None:
    """Only if both means, the scale and the bias all run along the last axis."""
    found = match(g.graph, root.dest, _LAYER_NORM)
    if found is None or not isinstance(found["epsilon"], int | float):
        return None
    x: Value = found["x"]
    *rows, width = x.type.shape
    sums = (found["sum"], found["sum_of_squares"])
    if found["count"] != width or not rows:
        return None
    if any(s.axis != len(rows) or s.dest.type.shape != (*rows, 1) for s in sums):
        return None
    parameters = (found["scale"], found["bias"])
    if any(p.type.shape != (1,) * len(rows) + (width,) for p in parameters):
        return None
    scale, bias = (g.reshape(p, [width]) for p in parameters)
    return g.layer_normalization(x, scale, bias, epsilon=found["epsilon"])


def _gated(curve: Pattern) -> Pattern:
    """`x * (1 + curve) / 2`, with its three factors in any order."""
    gate, half = node(ElementAdd, curve, number(1)), number(0.5)
    orders = ((X, gate, half), (X, half, gate), (gate, half, X))
    return either(*(node(ElementMul, node(ElementMul, a, b), c) for a, b, c in orders))


_SCALED = either(node(ElementDiv, X, number(math.sqrt(2))), node(ElementMul, X, number(0.5**0.5)))
_CUBE = node(ElementMul, node(ElementMul, X, X), X)
_CUBIC = node(ElementAdd, X, node(ElementMul, _CUBE, number(0.044715)))
_GELU_FORMS = {
    False: _gated(node(ElementErf, _SCALED)),
    True: _gated(node(Tanh, node(ElementMul, _CUBIC, number(math.sqrt(2 / math.pi))))),
}


@RULES.on(ElementMul)
def recognise_gelu(g: Rewriter, root: ElementMul) -> Value | None:
    for approximate, form in _GELU_FORMS.items():
        if found := match(g.graph, root.dest, form):
            return g.gelu(found["x"], approximate=approximate)
    return None


@RULES.on(BatchedReduceAdd)
def recognise_embedding_bag(g: Rewriter, root: BatchedReduceAdd) -> Value | None:
    """A sum along the last axis of a gather's indices needs none of the slices in memory."""
    gather = g.graph.producer(root.batch, Gather)
    if gather is None or not g.has_one_use(root.batch) or gather.indices.type.rank == 0:
        return None
    *bags, taps = gather.indices.type.shape
    if root.axis != gather.batch_dims + len(bags) or root.dest.type.kind is not ElemKind.FLOAT32:
        return None
    indices = g.reshape(gather.indices, (dims.product(bags), taps))
    ones = g.splat(indices.type.with_kind(ElemKind.FLOAT32), value=1)
    sums = g.weighted_gather(gather.data, indices, ones, axis=gather.batch_dims)
    return g.reshape(sums, root.dest.type.shape)

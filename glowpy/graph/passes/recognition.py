"""Rules that find LayerNorm, GELU and embedding bags where an exporter has spelled them out."""

from __future__ import annotations

import math

from glowpy.graph.patterns import Pattern, either, node, number, var
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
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
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

RULES = Rules()
X = var("x")


def _mean(of: Pattern, name: str) -> Pattern:
    return node(ElementDiv, node(BatchedReduceAdd, of, named=name), number("count"))


_CENTRED = node(ElementSub, X, node(Broadcast, _mean(X, "total")), named="centring")
_VARIANCE = _mean(node(ElementMul, _CENTRED, _CENTRED), "squares")
_DEVIATION = node(ElementSqrt, node(ElementAdd, _VARIANCE, number("epsilon")))
_NORMALIZED = node(ElementDiv, _CENTRED, node(Broadcast, _DEVIATION))
_LAYER_NORM = node(
    ElementAdd,
    node(ElementMul, _NORMALIZED, node(Broadcast, var("scale"))),
    node(Broadcast, var("bias")),
)


@RULES.on(_LAYER_NORM)
def recognise_layer_norm(
    g: Rewriter,
    x: Value,
    total: BatchedReduceAdd,
    squares: BatchedReduceAdd,
    count: float | Dim,
    epsilon: float | Dim,
    scale: Value,
    bias: Value,
) -> Value | None:
    """Only if both means, the scale and the bias all run along the last axis."""
    *rows, width = x.type.shape
    if count != width or not rows or not isinstance(epsilon, int | float):
        return None
    if any(s.axis != len(rows) or s.dest.type.shape != (*rows, 1) for s in (total, squares)):
        return None
    if any(p.type.shape != (1,) * len(rows) + (width,) for p in (scale, bias)):
        return None
    scale, bias = (g.reshape(p, [width]) for p in (scale, bias))
    return g.layer_normalization(x, scale, bias, epsilon=epsilon)


def _gated(curve: Pattern) -> Pattern:
    """`x * (1 + curve) / 2`, with its three factors in any order."""
    gate, half = node(ElementAdd, curve, number(1)), number(0.5)
    orders = ((X, gate, half), (X, half, gate), (gate, half, X))
    return either(*(node(ElementMul, node(ElementMul, a, b), c) for a, b, c in orders))


_SCALED = either(node(ElementDiv, X, number(math.sqrt(2))), node(ElementMul, X, number(0.5**0.5)))
_CUBE = node(ElementMul, node(ElementMul, X, X), X)
_CUBIC = node(ElementAdd, X, node(ElementMul, _CUBE, number(0.044715)))


@RULES.on(_gated(node(ElementErf, _SCALED)))
def recognise_gelu(g: Rewriter, x: Value) -> Value:
    return g.gelu(x)


@RULES.on(_gated(node(Tanh, node(ElementMul, _CUBIC, number(math.sqrt(2 / math.pi))))))
def recognise_approximate_gelu(g: Rewriter, x: Value) -> Value:
    return g.gelu(x, approximate=True)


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

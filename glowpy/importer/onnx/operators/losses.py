"""Classification losses."""

from __future__ import annotations

from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import require_shape
from glowpy.importer.decompositions.moving import moved_axis
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

_REDUCTIONS = ("none", "sum", "mean")


@imports("NegativeLogLikelihoodLoss", since=12)
def negative_log_likelihood_loss(
    g: OnnxBuilder,
    x: Value,
    target: Value,
    weight: Value | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Annotated[str, _REDUCTIONS] = "mean",
) -> Value:
    """The mean divides by the sum of the weights of the targets that count."""
    if x.type.rank < 2:
        raise GlowError(f"the scores are {x.type}, but need an axis of classes after the first")
    batch, classes, *others = x.type.shape
    require_shape(g, target, (batch, *others))
    labels = Term(g, target).cast(ElemKind.INT64).reshape(batch, 1, *others)
    is_ignored = None if ignore_index is None else labels.equals(ignore_index)

    def unless_ignored(term: Term) -> Term:
        return Term(g, g.full_like(term.value, 0)).where(is_ignored, term) if is_ignored else term

    picked = unless_ignored(labels).value
    losses = -Term(g, widened(g, g.gather_elements(x, picked, dim=1)))
    weights = Term(g, g.full_like(losses.value, 1))
    if weight:
        require_shape(g, weight, [classes], "an entry for each class")
        weights = Term(g, widened(g, g.gather(weight, picked)))
    losses, count = unless_ignored(losses * weights), target.type.size
    if reduction == "none":
        return losses.reshape(*target.type.shape).cast(x.type.kind).value
    total = losses.reshape(count).sum(0)
    if reduction == "mean":
        total /= unless_ignored(weights).reshape(count).sum(0)
    return total.reshape().cast(x.type.kind).value


@imports("SoftmaxCrossEntropyLoss", since=12)
def softmax_cross_entropy_loss(
    g: OnnxBuilder,
    scores: Value,
    labels: Value,
    weights: Value | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Annotated[str, _REDUCTIONS] = "mean",
) -> list[Value]:
    classes, last = g.axis(1, scores.type.rank), scores.type.rank - 1
    logarithms = moved_axis(g, g.log_soft_max(moved_axis(g, scores, classes, last)), last, classes)
    loss = negative_log_likelihood_loss(
        g, logarithms, labels, weights, ignore_index=ignore_index, reduction=reduction
    )
    return [loss, logarithms]

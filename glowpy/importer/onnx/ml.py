"""What the operators of `ai.onnx.ml` share: their inputs, their lists, and their scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import max_over
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import require_shape, shape_of_rank
from glowpy.importer.decompositions.searching import entries, table
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

PostTransform: TypeAlias = Literal["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]

# The constant of Winitzki's approximate inverse of erf, which ONNX Runtime's PROBIT uses.
_WINITZKI = 0.147
# SOFTMAX_ZERO takes a smaller score for zero.
_NEGLIGIBLE = 1e-7


def sole_list(**alternatives: Any) -> Any:
    """The one of these attributes that is given, and not empty."""
    given = [value for value in alternatives.values() if value is not None and len(value)]
    if len(given) != 1:
        raise GlowError(f"it needs exactly one of the attributes {', '.join(alternatives)}")
    return given[0]


def floats(name: str, listed: Sequence[float], *shape: int) -> Array:
    """An attribute as a float32 array of this shape, in which one size may be -1."""
    try:
        return np.array(listed, np.float32).reshape(shape)
    except ValueError:
        wanted = " by ".join("some" if size < 0 else str(size) for size in shape)
        raise GlowError(f"{name} needs {wanted} numbers, but has {len(listed)}") from None


def as_rows(g: GuardedBuilder, x: Value, kind: ElemKind = ElemKind.FLOAT32) -> Term:
    """A matrix with a row of features for each sample. A vector is one sample."""
    *samples, features = shape_of_rank(x, 1, 2)
    return Term(g, x).cast(kind).reshape(dims.product(samples), features)


def affine(g: GuardedBuilder, rows: Term, weights: Array, bias: Array) -> Term:
    """`weights` has a row for each column of the result."""
    require_shape(g, rows.value, (rows.value.type.shape[0], weights.shape[1]))
    kind = rows.value.type.kind
    constants = (table(g, data.astype(kind.dtype)).value for data in (weights.T, bias))
    return Term(g, g.fully_connected(rows.value, *constants))


def best_label(g: GuardedBuilder, scores: Term, labels: Sequence[int]) -> Value:
    places = Term(g, g.arg_max(scores.value, axis=1))
    is_own_place = list(labels) == list(range(len(labels)))
    return (places if is_own_place else entries(g, np.array(labels, np.int64), places)).value


def binary_label(g: GuardedBuilder, is_second: Term, labels: Sequence[int]) -> Value:
    is_second = is_second.reshape(is_second.value.type.shape[0])
    second = Term(g, g.splat(is_second.value.type.with_kind("int64"), value=labels[1]))
    return second.where(is_second, labels[0]).value


def both_classes(g: GuardedBuilder, score: Term, total: float, transform: PostTransform) -> Term:
    """A lone score is the second class's, and the first has what is left of the total.

    As in ONNX Runtime, a softmax is not applied to them.
    """
    # One formula for both columns can be fused with its neighbours, as a concatenation cannot.
    scores = score * table(g, np.array([-1, 1], np.float32))
    if total and transform != "LOGISTIC":
        scores += table(g, np.array([total, 0], np.float32))
    return scores if transform.startswith("SOFTMAX") else transformed(g, scores, transform)


def transformed(g: GuardedBuilder, scores: Term, transform: PostTransform) -> Term:
    match transform:
        case "LOGISTIC":
            return scores.apply(g.sigmoid)
        case "SOFTMAX":
            return scores.apply(g.soft_max)
        case "SOFTMAX_ZERO":
            powers = (scores - Term(g, max_over(g, scores.value, [1]))).apply(g.element_exp)
            powers = powers.where(abs(scores) > _NEGLIGIBLE, 0)
            return powers / powers.sum(1)
        case "PROBIT":
            return _inverse_erf(g, scores * 2 - 1) * math.sqrt(2)
    return scores


def regressed(g: GuardedBuilder, scores: Term, transform: PostTransform) -> Term:
    """As in ONNX Runtime, only PROBIT applies to a single target."""
    is_single = scores.value.type.shape[1] == 1
    return scores if is_single and transform != "PROBIT" else transformed(g, scores, transform)


def _inverse_erf(g: GuardedBuilder, x: Term) -> Term:
    log = ((1 - x) * (x + 1)).apply(g.element_log)
    middle = log * 0.5 + 2 / (math.pi * _WINITZKI)
    square = (middle * middle - log / _WINITZKI).apply(g.element_sqrt) - middle
    return square.apply(g.element_sqrt) * x.apply(g.element_sign)

"""Linear models and support vector machines, and the distances of nearest-neighbour models."""

from __future__ import annotations

from itertools import accumulate, combinations
from typing import Literal, TypeAlias

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import require_shape, shape_of_rank
from glowpy.importer.decompositions.searching import table
from glowpy.importer.onnx import ml
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.ml import PostTransform
from glowpy.importer.onnx.registry import Floats, Ints, imports
from glowpy.importer.staging.forms import Codes
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind

KernelType: TypeAlias = Literal["LINEAR", "POLY", "RBF", "SIGMOID"]

# libsvm keeps the probability within a pair of classes this far from 0 and from 1.
_LEAST_PROBABILITY = 1e-7


@imports("ai.onnx.ml.LinearRegressor")
def linear_regressor(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: Floats,
    intercepts: Floats = (),
    post_transform: PostTransform = "NONE",
    targets: int = 1,
) -> Value:
    if targets < 1:
        raise GlowError(f"targets must be positive, not {targets}")
    return ml.regressed(g, _linear(g, x, coefficients, intercepts, targets), post_transform).value


@imports("ai.onnx.ml.LinearClassifier")
def linear_classifier(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: Floats,
    intercepts: Floats = (),
    classlabels_ints: Ints = (),
    classlabels_strings: Codes = (),
    multi_class: int = 0,
    post_transform: PostTransform = "NONE",
) -> list[Value]:
    labels = ml.sole_list(
        classlabels_ints=classlabels_ints, classlabels_strings=classlabels_strings
    )
    count = len(intercepts or labels)
    scores = _linear(g, x, coefficients, intercepts, count)
    if count == 1 and len(labels) == 2:
        return [
            ml.binary_label(g, scores > 0, labels),
            ml.both_classes(g, scores, 1, post_transform).value,
        ]
    if count != len(labels):
        raise GlowError(f"it has {count} intercepts, but {len(labels)} labels")
    return [ml.best_label(g, scores, labels), ml.regressed(g, scores, post_transform).value]


@imports("ai.onnx.ml.SVMRegressor")
def svm_regressor(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: Floats,
    rho: Floats,
    kernel_params: Floats = (0.0, 0.0, 0.0),
    kernel_type: KernelType = "LINEAR",
    n_supports: int = 0,
    one_class: bool = False,
    post_transform: PostTransform = "NONE",
    support_vectors: Floats = (),
) -> Value:
    """As in ONNX Runtime, `post_transform` is not applied."""
    if n_supports > 0:
        vectors = ml.floats("support_vectors", support_vectors, n_supports, -1)
        x = _kernel(g, ml.as_rows(g, x), vectors, kernel_type, kernel_params).value
    scores = _linear(g, x, coefficients, rho[:1], 1)
    return ((scores > 0).cast(ElemKind.FLOAT32) * 2 - 1 if one_class else scores).value


@imports("ai.onnx.ml.SVMClassifier")
def svm_classifier(
    g: OnnxBuilder,
    x: Value,
    *,
    coefficients: Floats,
    rho: Floats,
    classlabels_ints: Ints = (),
    classlabels_strings: Codes = (),
    kernel_params: Floats = (0.0, 0.0, 0.0),
    kernel_type: KernelType = "LINEAR",
    post_transform: PostTransform = "NONE",
    prob_a: Floats = (),
    prob_b: Floats = (),
    support_vectors: Floats = (),
    vectors_per_class: Ints = (),
) -> list[Value]:
    """Each pair of classes has a decision, which is a vote for the first if it is positive."""
    labels = ml.sole_list(
        classlabels_ints=classlabels_ints, classlabels_strings=classlabels_strings
    )
    classes = len(labels)
    if not any(vectors_per_class):
        scores = _linear(g, x, coefficients, rho[:1] * classes, classes)
        return [ml.best_label(g, scores, labels), ml.regressed(g, scores, post_transform).value]
    if len(vectors_per_class) != classes or classes < 2 or min(vectors_per_class) < 0:
        raise GlowError("it needs two labels or more, and a count in vectors_per_class for each")
    vectors = ml.floats("support_vectors", support_vectors, sum(vectors_per_class), -1)
    similarities = _kernel(g, ml.as_rows(g, x), vectors, kernel_type, kernel_params)
    weights = _by_pair(coefficients, vectors_per_class)
    pairs = len(weights)
    decisions = ml.affine(g, similarities, weights, ml.floats("rho", rho, pairs))
    first, second = np.eye(classes)[np.array(np.triu_indices(classes, 1))]
    wins = (decisions > 0).cast(ElemKind.FLOAT32)
    label = ml.best_label(g, ml.affine(g, wins, (first - second).T, second.sum(0)), labels)
    if prob_a or prob_b:
        slopes, offsets = (
            table(g, ml.floats("each of prob_a and prob_b", p, pairs)) for p in (prob_a, prob_b)
        )
        odds = (-(decisions * slopes + offsets)).apply(g.sigmoid)
        odds = odds.clamp(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        scores = Term(g, g.couple_pairs(odds.value, classes=classes))
    elif pairs == 1:
        return [
            label,
            ml.both_classes(g, decisions, post_transform != "NONE", post_transform).value,
        ]
    else:
        scores = decisions
    return [label, ml.transformed(g, scores, post_transform).value]


@imports("com.microsoft.CDist")
def pairwise_distances(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    *,
    metric: Literal["sqeuclidean", "euclidean"] = "sqeuclidean",
) -> Value:
    """Distances by expanding the square, as in ONNX Runtime, so that a matmul does the work."""
    require_shape(g, a, (shape_of_rank(a, 2)[0], shape_of_rank(b, 2)[1]))
    columns = g.transpose(b, shuffle=(1, 0))
    x, y, products = Term(g, a), Term(g, columns), Term(g, g.mat_mul(a, columns))
    squares = ((x * x).sum(1) + (y * y).sum(0) - products * 2).at_least(0)
    return (squares.apply(g.element_sqrt) if metric == "euclidean" else squares).value


def _linear(g: OnnxBuilder, x: Value, coefficients: Floats, intercepts: Floats, count: int) -> Term:
    weights = ml.floats("coefficients", coefficients, count, -1)
    bias = ml.floats("intercepts", intercepts or (0.0,) * count, count)
    return ml.affine(g, ml.as_rows(g, x), weights, bias)


def _kernel(g: OnnxBuilder, rows: Term, vectors: Array, type: KernelType, params: Floats) -> Term:
    gamma, offset, degree = map(float, ml.floats("kernel_params", params, 3))
    if type == "RBF":
        return (_squared_distances(g, rows, vectors) * -gamma).apply(g.element_exp)
    products = ml.affine(g, rows, vectors, np.zeros(len(vectors)))
    if type == "LINEAR":
        return products
    shifted = products * gamma + offset
    return shifted**degree if type == "POLY" else shifted.apply(g.tanh)


def _squared_distances(g: OnnxBuilder, rows: Term, vectors: Array) -> Term:
    """Squared distances from the differences. Expanding the square would lose short ones."""
    count, (others, features) = rows.value.type.shape[0], vectors.shape
    require_shape(g, rows.value, (count, features))
    differences = rows.reshape(count, 1, features) - table(g, vectors)
    return (differences * differences).sum(2).reshape(count, others)


def _by_pair(coefficients: Floats, counts: Ints) -> Array:
    """A row of weights for each pair. libsvm has each vector's against each other class."""
    against = ml.floats("coefficients", coefficients, len(counts) - 1, sum(counts))
    own = [slice(end - count, end) for count, end in zip(counts, accumulate(counts), strict=True)]
    pairs = list(combinations(range(len(counts)), 2))
    weights = np.zeros((len(pairs), sum(counts)), np.float32)
    for row, (first, second) in zip(weights, pairs, strict=True):
        row[own[first]], row[own[second]] = (
            against[second - 1, own[first]],
            against[first, own[second]],
        )
    return weights

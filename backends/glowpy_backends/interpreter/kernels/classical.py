"""Decision trees, and the probabilities of a support vector machine."""

from __future__ import annotations

import math

from glowpy.ir.generated import CouplePairs, TreeAggregate, TreeEnsemble
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import whole

_SUM, _MIN = int(TreeAggregate.SUM), int(TreeAggregate.MIN)
_MOST_SWEEPS, _TOLERANCE = 100, 0.005


def _walk(features: Array, node: int, nodes: Array, thresholds: Array, depth: int) -> int:
    for _ in range(depth):
        if not 0 <= node < len(nodes):
            raise ValueError("a tree leads to a node that does not exist")
        column = nodes[node, 0]
        if not 0 <= column < features.size:
            raise ValueError("a tree tests a feature that its input does not have")
        x, threshold = features[column], thresholds[node]
        outcome = 2 if x < threshold else 3 if x > threshold else 4 if x == threshold else 1
        if nodes[node, outcome] == node:
            break
        node = nodes[node, outcome]
    return node


@kernel(TreeEnsemble, view=whole)
def tree_ensemble(
    dest: Array,
    src: Array,
    roots: Array,
    nodes: Array,
    thresholds: Array,
    first_targets: Array,
    weights: Array,
    depth: int,
    aggregate: int,
) -> None:
    leaves, width = weights.shape
    for row in range(len(src)):
        scores = dest[row]
        scores[:] = 0 if aggregate == _SUM else math.inf if aggregate == _MIN else -math.inf
        for root in roots:
            leaf = _walk(src[row], root, nodes, thresholds, depth)
            if not 0 <= leaf < leaves:
                raise ValueError("a tree ends at a node that is no leaf")
            first = first_targets[leaf]
            if not 0 <= first <= scores.size - width:
                raise ValueError("a leaf names a target that does not exist")
            for place in range(width):
                weight, score = weights[leaf, place], scores[first + place]
                if aggregate == _SUM:
                    scores[first + place] = score + weight
                elif weight < score if aggregate == _MIN else weight > score:
                    scores[first + place] = weight


def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


def _gradient_range(form: Array, p: Array) -> tuple[float, float, float]:
    """Of the entries of `form @ p`: the lowest, their mean weighted by p, and the highest."""
    low, mean, high = math.inf, 0.0, -math.inf
    for i in range(p.size):
        entry = _dot(form[i], p)
        low, mean, high = min(low, entry), mean + p[i] * entry, max(high, entry)
    return low, mean, high


@kernel(CouplePairs, view=whole)
def couple_pairs(dest: Array, src: Array, scratch: Array, classes: int) -> None:
    """Minimises a quadratic form over the p that sum to 1. There its gradient is level."""
    form = scratch
    for row in range(len(src)):
        form[:], pair = 0, 0
        for i in range(classes):
            for j in range(i + 1, classes):
                wins, loses = src[row, pair], 1 - src[row, pair]
                form[i, i] += loses * loses
                form[j, j] += wins * wins
                form[i, j] = form[j, i] = -wins * loses
                pair += 1
        p = dest[row]
        p[:] = 1 / classes
        for _ in range(_MOST_SWEEPS):
            low, mean, high = _gradient_range(form, p)
            if max(mean - low, high - mean) < _TOLERANCE / classes:
                break
            for i in range(classes):
                entry = _dot(form[i], p)
                step = (mean - entry) / form[i, i]
                mean = (mean + step * (2 * entry + step * form[i, i])) / (1 + step) ** 2
                p[i] += step
                for j in range(classes):
                    p[j] /= 1 + step

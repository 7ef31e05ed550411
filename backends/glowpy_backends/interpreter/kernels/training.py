"""Updates of weights, and the checks that come before them."""

from __future__ import annotations

import math

from glowpy.ir import generated as ops
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.spans import by_first_axis, checked_index
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import View, flat

# Without Rows, a whole tensor passes for one row.
_updated = View(lambda op, shape: by_first_axis.regroup(op, shape if op.rows else (1, *shape)))


@kernel(ops.EmbeddingGrad, view=by_first_axis, indices=flat)
def embedding_grad(indices: Array, dest_grad: Array, weights_grad: Array) -> None:
    weights_grad.fill(0)
    for position in range(indices.size):
        if indices[position] >= 0:
            row = weights_grad[checked_index(indices[position], len(weights_grad))]
            for column in range(row.size):
                row[column] += dest_grad[position, column]


@kernel(ops.SGDUpdate, view=_updated, rate=flat, rows=flat)
def sgd_update(
    weights: Array,
    grad: Array,
    rate: Array,
    velocity: Array | None,
    rows: Array | None,
    momentum: float,
    weight_decay: float,
) -> None:
    for position in range(len(grad)):
        row = position if rows is None else rows[position]
        if row < 0:
            continue
        w = weights[checked_index(row, len(weights))]
        for i in range(w.size):
            direction = grad[position, i] + weight_decay * w[i]
            if velocity is not None:
                direction += momentum * velocity[row, i]
                velocity[row, i] = direction
            w[i] -= rate[0] * direction


@kernel(ops.AdamUpdate, view=_updated, rate=flat, step=flat, rows=flat)
def adam_update(
    weights: Array,
    grad: Array,
    rate: Array,
    step: Array,
    mean: Array,
    square: Array,
    rows: Array | None,
    beta1: float,
    beta2: float,
    epsilon: float,
    weight_decay: float,
    decoupled: bool,
) -> None:
    # The averages start from zero, so they hold only this share of their full value.
    mean_share, square_share = 1 - beta1 ** float(step[0]), 1 - beta2 ** float(step[0])
    for position in range(len(grad)):
        row = position if rows is None else rows[position]
        if row < 0:
            continue
        w = weights[checked_index(row, len(weights))]
        for i in range(w.size):
            decay = weight_decay * w[i]
            g = grad[position, i] + (0.0 if decoupled else decay)
            mean[row, i] = beta1 * mean[row, i] + (1 - beta1) * g
            square[row, i] = beta2 * square[row, i] + (1 - beta2) * g * g
            direction = (
                mean[row, i] / mean_share / (math.sqrt(square[row, i] / square_share) + epsilon)
            )
            w[i] -= rate[0] * (direction + (decay if decoupled else 0.0))


@kernel(ops.CheckFinite)
def check_finite(src: Array) -> None:
    for i in range(src.size):
        if not math.isfinite(src[i]):
            raise ValueError("this is not finite")


@kernel(ops.CheckLabels)
def check_labels(labels: Array, classes: int) -> None:
    for i in range(labels.size):
        if not 0 <= labels[i] < classes:
            raise IndexError("a label is out of range")

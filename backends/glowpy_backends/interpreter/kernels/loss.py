"""Losses."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import CrossEntropyLoss, CrossEntropyLossGrad, SoftMaxGrad
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import whole


@kernel(CrossEntropyLoss, view=whole)
def cross_entropy_loss(p: Array, labels: Array, ce: Array) -> None:
    total = 0.0
    for row in range(p.shape[0]):
        total -= math.log(p[row, _column(labels[row], p)])
    ce[0] = total


@kernel(CrossEntropyLossGrad, view=whole)
def cross_entropy_loss_grad(
    ce_grad: Array, p: Array, labels: Array, pgrad: Array, labelsgrad: Array
) -> None:
    pgrad.fill(0)
    labelsgrad.fill(0)
    for row in range(p.shape[0]):
        column = _column(labels[row], p)
        pgrad[row, column] = -ce_grad[0] / p[row, column]


@kernel(SoftMaxGrad, view=whole)
def soft_max_grad(orig_dest: Array, selected: Array, src_grad: Array) -> None:
    for row, column in np.ndindex(src_grad.shape):
        src_grad[row, column] = orig_dest[row, column] - (column == selected[row, 0])


def _column(label: int, p: Array) -> int:
    if not 0 <= label < p.shape[1]:
        raise IndexError("a label is out of range")
    return label

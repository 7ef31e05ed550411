"""Shape rules for losses."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.loss import CrossEntropyLoss, CrossEntropyLossGrad, SoftMaxGrad
from glowpy.types.tensors import TensorType


def cross_entropy(op: CrossEntropyLoss | CrossEntropyLossGrad, check: Checker) -> TensorType:
    rows, _ = check.rank(op.p, 2)
    check.shape(op.labels, [rows])
    return op.p.type.with_shape([1])


def cross_entropy_grad(op: CrossEntropyLossGrad, check: Checker) -> tuple[TensorType, ...]:
    check.shape(op.ce_grad, cross_entropy(op, check).shape)
    return op.p.type, op.labels.type


def soft_max_grad(op: SoftMaxGrad, check: Checker) -> TensorType:
    rows, _ = check.rank(op.orig_dest, 2)
    check.shape(op.selected, [rows, 1])
    return op.orig_dest.type

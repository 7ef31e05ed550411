"""Shape rules for training."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.training import AdamUpdate, EmbeddingGrad, SGDUpdate
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType


def embedding_grad(op: EmbeddingGrad, check: Checker) -> TensorType:
    _check_rows(check, op.dest_grad, op.indices, op.weights_grad)
    return op.weights_grad.type


def update(op: SGDUpdate | AdamUpdate, check: Checker) -> list[TensorType]:
    check.rank(op.rate, 0)
    if op.rows is None:
        check.shape(op.grad, op.weights.type.shape)
    else:
        _check_rows(check, op.grad, op.rows, op.weights)
    return [value.type for value in op.writes]


def _check_rows(check: Checker, rows: Value, indices: Value, table: Value) -> None:
    check.shape(rows, check.rank(indices, 1) + check.rank_at_least(table, 1)[1:])

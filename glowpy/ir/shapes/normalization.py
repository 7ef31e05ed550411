"""Shape rules for normalizations."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.normalization import (
    BatchNormalization,
    LayerNormalization,
    LocalResponseNormalization,
    LocalResponseNormalizationGrad,
    LogSoftMax,
    SoftMax,
)
from glowpy.types.tensors import TensorType


def batch_normalization(op: BatchNormalization, check: Checker) -> TensorType:
    check.rank_at_least(op.src, 2)
    check.shape(op.scale, [check.axis(op.channel_idx, op.src)])
    return op.src.type


def layer_normalization(op: LayerNormalization, check: Checker) -> TensorType:
    normalized = op.scale.type.rank
    shape = check.rank_at_least(op.src, normalized + 1)
    check.shape(op.scale, shape[len(shape) - normalized :])
    return op.src.type


def local_response(op: LocalResponseNormalization, check: Checker) -> tuple[TensorType, ...]:
    _check_channel_window(check, op)
    return op.src.type, op.src.type


def local_response_grad(op: LocalResponseNormalizationGrad, check: Checker) -> TensorType:
    _check_channel_window(check, op)
    return op.src.type


def _check_channel_window(
    check: Checker, op: LocalResponseNormalization | LocalResponseNormalizationGrad
) -> None:
    check.rank_at_least(op.src, 1)
    check.that(0 <= op.half_window_size < 2**31, "HalfWindowSize must be from 0 to 2^31 - 1")


def along_rows(op: SoftMax | LogSoftMax, check: Checker) -> TensorType:
    check.rank_at_least(op.src, 1)
    return op.src.type

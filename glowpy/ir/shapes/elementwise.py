"""Shape rules for the elementwise instructions whose checks do not say it all."""

from __future__ import annotations

import numpy as np

from glowpy.ir.checker import Checker
from glowpy.ir.generated.arithmetic import BatchedAdd, ElementComplex, Modulo
from glowpy.ir.generated.logic import ElementOrderKey
from glowpy.types.tensors import TensorType


def complex_of_parts(op: ElementComplex, check: Checker) -> TensorType:
    check.kind(op.lhs, "float32", "float64")
    return op.lhs.type.with_kind(f"complex{16 * op.lhs.type.kind.itemsize}")


def order_key(op: ElementOrderKey, check: Checker) -> TensorType:
    check.kind(op.src, "float")
    return op.src.type.with_kind(f"int{8 * op.src.type.kind.itemsize}")


def batched_add(op: BatchedAdd, check: Checker) -> TensorType:
    check.shape(op.slice, check.rank_at_least(op.batch, 1)[1:])
    kind = op.batch.type.kind
    check.kind(op.slice, "quantized" if kind.is_quantized else str(kind))
    return op.batch.type


def modulo(op: Modulo, check: Checker) -> TensorType:
    check.kind(op.src, "index")
    highest = np.iinfo(op.src.type.dtype).max
    check.that(1 <= op.divisor <= highest, f"Divisor must be from 1 to {highest}")
    return op.src.type

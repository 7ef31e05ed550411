"""Shape rules for linear algebra."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.linear_algebra import Determinant
from glowpy.types.tensors import TensorType


def determinant(op: Determinant, check: Checker) -> list[TensorType]:
    *batch, rows, columns = check.rank_at_least(op.src, 2)
    check.equal(rows, columns, f"the matrices of {op.src} are not square")
    return [op.src.type.with_shape(batch), TensorType("float64", (rows, rows))]

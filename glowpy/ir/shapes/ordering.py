"""Shape rules for ordering and searching."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from glowpy.ir.checker import Checker
from glowpy.ir.generated.ordering import (
    ArgMax,
    ArgMin,
    Bucketize,
    CountNonZero,
    NonZero,
    RankRows,
    TopK,
)
from glowpy.ir.shapes import shaped
from glowpy.ir.value import PENDING, Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


def _positions(
    check: Checker, result: Value, shape: Sequence[Dim], among: Dim, default: str = "int64"
) -> TensorType:
    """The type of a result that holds positions among so many elements."""
    type = shaped(result, TensorType(default, ()), shape)
    if type.kind is ElemKind.INT32:
        check.at_most(among, 2**31, f"int32 cannot hold the positions in {result}")
    return type


def arg_extreme(op: ArgMax | ArgMin, check: Checker) -> TensorType:
    size, shape = check.axis(op.axis, op.src), op.src.type.shape
    check.at_most(1, size, f"axis {op.axis} of {op.src} is empty")
    kept = (1,) if op.keep_dims else ()
    return _positions(check, op.dest, shape[: op.axis] + kept + shape[op.axis + 1 :], among=size)


def top_k(op: TopK, check: Checker) -> tuple[TensorType, TensorType, TensorType]:
    return *largest(check, op.input, op.k, op.indices), TensorType("uint8", [0])


def largest(check: Checker, x: Value, k: Dim, indices: Value) -> tuple[TensorType, TensorType]:
    """The types of the `k` largest elements of each row, and of their positions."""
    *rows, size = check.rank_at_least(x, 1)
    check.at_most(0, k, "K is negative")
    check.at_most(k, size, f"K exceeds the last axis of {x}")
    positions = _positions(check, indices, (*rows, k), among=size)
    return x.type.with_shape(positions.shape), positions


def rank_rows(op: RankRows, check: Checker) -> tuple[TensorType, TensorType]:
    count, _ = check.rank(op.src, 2)
    return TensorType("int64", [count]), TensorType("int64", [count])


def non_zero(op: NonZero, check: Checker) -> TensorType:
    size = op.cond.type.size
    shape = (size, 1) if op.dest.type is PENDING else op.dest.type.shape
    dest = _positions(check, op.dest, shape, among=size, default="int32")
    if not op.truncates:
        check.at_most(size, dest.size, f"{op.dest} has no room for all the positions in {op.cond}")
    return dest


def count_non_zero(op: CountNonZero, check: Checker) -> TensorType:
    return TensorType("int64", ())


def bucketize(op: Bucketize, check: Checker) -> TensorType:
    check.that(bool(op.boundaries), "Boundaries must not be empty")
    ascends = all(low <= high for low, high in pairwise((-math.inf, *op.boundaries)))
    check.that(ascends, "Boundaries must ascend, and hold no NaN")
    return op.src.type.with_kind("int32")

"""The shape rule of attention, and the sizes that its kernels work with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from glowpy.ir.checker import Checker
from glowpy.ir.generated.attention import Attention
from glowpy.ir.value import PENDING, Value
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy.types.tensors import TensorType

T = TypeVar("T")


@dataclass(frozen=True)
class AttentionSizes:
    batches: Dim
    queries: Dim
    """For each batch."""
    keys: Dim
    depth: Dim
    value_depth: Dim
    scores: Shape

    @classmethod
    def of(cls, op: Attention) -> AttentionSizes:
        *rows, depth = shuffled(op.query.type.shape, op.query_shuffle)
        *matrices, keys, _ = shuffled(op.key.type.shape, op.key_shuffle)
        batches, scores = dims.product(matrices), op.scores or (*rows, keys)
        queries = dims.floor_div(dims.product(rows), batches)
        return cls(batches, queries, keys, depth, op.values.type.shape[-1], scores)


def shuffled(axes: Sequence[T], shuffle: Sequence[int]) -> tuple[T, ...]:
    return tuple(axes[axis] for axis in shuffle) if shuffle else tuple(axes)


def attention(op: Attention, check: Checker) -> TensorType:
    *leading, _ = _seen(check, op.query, op.query_shuffle)
    key, values = _seen(check, op.key, op.key_shuffle), _seen(check, op.values, op.values_shuffle)
    sizes, rows = AttentionSizes.of(op), dims.product(leading)
    check.equal(key[-1], sizes.depth, "Query and Key must have rows of one length")
    check.equal(values[-2], sizes.keys, "Key and Values must have equally many rows")
    problem = "Key and Values must hold equally many matrices"
    check.equal(dims.product(values[:-2]), sizes.batches, problem)
    problem = f"{rows} queries cannot be dealt evenly to {sizes.batches} matrices"
    check.equal(sizes.queries * sizes.batches, rows, problem)

    _check_rows(check, "Scores", sizes.scores, rows, sizes.keys)
    for mask in op.masks:
        check.kind(mask, "bool", str(op.query.type.kind))
        axes = zip(check.rank(mask, len(sizes.scores))[:-1], sizes.scores, strict=False)
        check.shape(mask, (*(1 if own == 1 else full for own, full in axes), sizes.keys))
    if op.dest.type is PENDING:
        check.that(not op.dest_shuffle, "with a DestShuffle, the type of Dest must be given")
        return op.query.type.with_shape((*leading, sizes.value_depth))
    _check_rows(check, "Dest", _seen(check, op.dest, op.dest_shuffle), rows, sizes.value_depth)
    return op.dest.type


def _seen(check: Checker, value: Value, shuffle: Sequence[int]) -> Shape:
    last = len(shape := check.rank_at_least(value, 2)) - 1
    is_valid = not shuffle or (sorted(shuffle[:-1]) == list(range(last)) and shuffle[-1] == last)
    check.that(is_valid, f"{list(shuffle)} is no permutation of {value} that keeps its last axis")
    return shuffled(shape, shuffle)


def _check_rows(check: Checker, name: str, shape: Shape, rows: Dim, length: Dim) -> None:
    problem = f"{name} must have {rows} rows of length {length}"
    for size in shape:
        check.at_most(0, size, problem)
    check.equal(dims.product(shape[:-1]), rows, problem)
    check.equal(shape[-1], length, problem)

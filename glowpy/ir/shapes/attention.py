"""The shape rule of attention, and the sizes that its kernels work with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from glowpy.ir.checker import Checker
from glowpy.ir.generated.attention import Attention, UpdateCache
from glowpy.ir.value import PENDING, Value
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

T = TypeVar("T")

FARTHEST_DIAGONAL = 2**60
"""The limit of Diagonal and Window."""
FARTHEST_SHIFT = 2**62
"""Clamping a shift of the diagonal to this changes no band, and keeps its edges within int64."""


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
        keys = keys if op.keys == -1 else op.keys
        batches, scores = dims.product(matrices), op.scores or (*rows, keys)
        queries = dims.floor_div(dims.product(rows), batches)
        return cls(batches, queries, keys, depth, op.values.type.shape[-1], scores)


def has_band(op: Attention) -> bool:
    return op.causal or op.window != 0


def is_shift(mask: Value) -> bool:
    """Whether the mask moves the band's diagonal, and does not apply to the scores itself."""
    return mask.type.kind is ElemKind.INT64


def shuffled(axes: Sequence[T], shuffle: Sequence[int]) -> tuple[T, ...]:
    return tuple(axes[axis] for axis in shuffle) if shuffle else tuple(axes)


def attention(op: Attention, check: Checker) -> TensorType:
    *leading, _ = _seen(check, op.query, op.query_shuffle)
    key, values = _seen(check, op.key, op.key_shuffle), _seen(check, op.values, op.values_shuffle)
    sizes, rows = AttentionSizes.of(op), dims.product(leading)
    kind = op.query.type.kind
    check.kind(op.key, str(kind), *["float16"] * (kind is ElemKind.FLOAT32))
    check.equal(key[-1], sizes.depth, "Query and Key must have rows of one length")
    if op.keys == -1:
        check.equal(values[-2], sizes.keys, "Key and Values must have equally many rows")
    else:
        for low, high in ((0, op.keys), (op.keys, key[-2]), (op.keys, values[-2])):
            check.at_most(low, high, "Keys must be -1, or from 0 to the rows of Key and Values")
    problem = "Key and Values must hold equally many matrices"
    check.equal(dims.product(values[:-2]), sizes.batches, problem)
    problem = f"{rows} queries cannot be dealt evenly to {sizes.batches} matrices"
    check.equal(sizes.queries * sizes.batches, rows, problem)

    _check_rows(check, "Scores", sizes.scores, rows, sizes.keys)
    for mask in op.masks:
        check.kind(mask, "bool", str(op.query.type.kind), *["int64"] * has_band(op))
        axes = zip(check.rank(mask, len(sizes.scores))[:-1], sizes.scores, strict=False)
        length = 1 if is_shift(mask) else sizes.keys
        check.shape(mask, (*(1 if own == 1 else full for own, full in axes), length))
    _check_band(op, check, sizes.scores)
    if op.dest.type is PENDING:
        check.that(not op.dest_shuffle, "with a DestShuffle, the type of Dest must be given")
        return op.query.type.with_shape((*leading, sizes.value_depth))
    _check_rows(check, "Dest", _seen(check, op.dest, op.dest_shuffle), rows, sizes.value_depth)
    return op.dest.type


def update_cache(op: UpdateCache, check: Checker) -> TensorType:
    (batch, heads, room, size), rows = check.rank(op.dest, 4), check.axis(2, op.src)
    check.shape(op.src, (batch, heads, rows, size))
    check.shape(op.starts, (batch,))
    check.at_most(rows, op.length, "Src has more rows than Length")
    check.at_most(op.length, room, f"{op.dest} has fewer rows than Length")
    return op.dest.type


def _check_band(op: Attention, check: Checker, scores: Shape) -> None:
    if not has_band(op):
        problem = "Diagonal and Banded mean nothing without a band"
        check.that(op.diagonal == 0 and not op.banded, problem, hint="set Causal or Window")
        return
    check.that(len(scores) > 1, "with a band, Scores needs an axis of queries")
    check.that(0 <= op.window <= FARTHEST_DIAGONAL, "Window must be from 0 to 2**60")
    is_near = not isinstance(op.diagonal, int) or abs(op.diagonal) <= FARTHEST_DIAGONAL
    check.that(is_near, "Diagonal must be from -2**60 to 2**60")
    applied = [place for place, mask in enumerate(op.masks) if not is_shift(mask)]
    check.that(len(op.masks) - len(applied) <= 1, "only one of the Masks may be int64")
    problem = f"Banded is {list(op.banded)}, but the bool and float Masks are at {applied}"
    check.that(set(op.banded) <= set(applied), problem)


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

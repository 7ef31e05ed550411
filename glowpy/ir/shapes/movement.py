"""Shape rules for instructions that only move data."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.ir.checker import Checker
from glowpy.ir.generated.movement import (
    Broadcast,
    Concat,
    ExtractTensor,
    Flip,
    InsertTensor,
    Slice,
    SpaceToDepth,
    Transpose,
)
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType


def transpose(op: Transpose, check: Checker) -> TensorType:
    src = op.src.type
    is_permutation = sorted(op.shuffle) == list(range(src.rank))
    check.that(is_permutation, f"{list(op.shuffle)} is no permutation of {src.rank} axes")
    return src.with_shape(src.shape[axis] for axis in op.shuffle)


def broadcast(op: Broadcast, check: Checker) -> TensorType:
    for size, full in zip(check.rank(op.src, op.dest.type.rank), op.dest.type.shape, strict=True):
        check.equal(
            (size - 1) * (size - full), 0, f"cannot broadcast {op.src.type} to {op.dest.type}"
        )
    return op.dest.type


def concat(op: Concat, check: Checker) -> TensorType:
    first = op.inputs[0].type
    before, after = first.shape[: op.axis], first.shape[op.axis + 1 :]
    total: Dim = 0
    for part in op.inputs:
        size = check.axis(op.axis, part)
        check.shape(part, (*before, size, *after))
        total += size
    return first.with_shape((*before, total, *after))


def _check_block(
    check: Checker, whole: Value, offsets: Sequence[Dim], block: Sequence[Dim]
) -> None:
    check.length("Offsets", offsets, whole.type.rank)
    for size, offset, extent in zip(whole.type.shape, offsets, block, strict=True):
        check.at_most(0, offset, "an offset is negative")
        check.at_most(offset + extent, size, f"the block does not fit in {whole}")


def insert_tensor(op: InsertTensor, check: Checker) -> TensorType:
    block = list(check.rank(op.src, op.dest.type.rank))
    check.that(op.count >= 1, "Count must be at least 1")
    if op.count > 1:
        block[op.axis] = check.axis(op.axis, op.src) * op.count
    _check_block(check, op.dest, op.offsets, block)
    return op.dest.type


def extract_tensor(op: ExtractTensor, check: Checker) -> TensorType:
    _check_block(check, op.src, op.offsets, check.rank(op.dest, op.src.type.rank))
    return op.dest.type


def strided_slice(op: Slice, check: Checker) -> TensorType:
    src = op.src.type
    check.length("Starts", op.starts, src.rank)
    check.length("Steps", op.steps, src.rank)
    counts = check.rank(op.dest, src.rank)
    for size, start, step, count in zip(src.shape, op.starts, op.steps, counts, strict=True):
        taken = dims.minimum(count, 1)  # An empty slice may start anywhere.
        for end in (start, start + step * (count - 1)):
            check.at_most(0, end * taken, f"the slice is outside {op.src}")
            check.at_most((end + 1) * taken, size, f"the slice is outside {op.src}")
    return op.dest.type


def flip(op: Flip, check: Checker) -> TensorType:
    check.axis(op.axis, op.src)
    return op.src.type


def space_to_depth(op: SpaceToDepth, check: Checker) -> TensorType:
    (batch, height, width, channels), side = check.rank(op.src, 4), op.block_size
    check.that(side >= 1, "BlockSize must be at least 1")
    for size in (height, width):
        check.equal(size % side, 0, f"BlockSize must divide the height and width of {op.src.type}")
    return op.src.type.with_shape((batch, height // side, width // side, side * side * channels))

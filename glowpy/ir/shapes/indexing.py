"""Shape rules for gathering and scattering."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.ir.checker import Checker
from glowpy.ir.checks import CHECKS
from glowpy.ir.generated.indexing import (
    Gather,
    GatherElements,
    GatherND,
    GatherRanges,
    ScatterData,
    ScatterElements,
    ScatterReduction,
)
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType


def gather(op: Gather, check: Checker) -> TensorType:
    data, axis = op.data.type, op.batch_dims
    check.axis(axis, op.data)
    return data.with_shape(data.shape[:axis] + op.indices.type.shape + data.shape[axis + 1 :])


def _coordinate_count(check: Checker, indices: Value, most: int) -> int:
    """The size of the last axis. It decides a rank, so it cannot be symbolic."""
    count = indices.type.shape[-1]
    if not isinstance(count, int) or not 1 <= count <= most:
        problem = f"{indices} is {indices.type}, but its last size must be from 1 to {most}"
        raise GlowError(problem, check.where, "give one coordinate for each axis that is indexed")
    return count


def gather_nd(op: GatherND, check: Checker) -> TensorType:
    shared = op.batch_dims
    check.that(shared >= 0, "BatchDims must not be negative")
    data, indices = (check.rank_at_least(value, shared + 1) for value in (op.data, op.indices))
    check.shape(op.indices, data[:shared] + indices[shared:])
    count = _coordinate_count(check, op.indices, len(data) - shared)
    return op.data.type.with_shape(indices[:-1] + data[shared + count :])


def gather_elements(op: GatherElements | ScatterElements, check: Checker) -> TensorType:
    check.axis(op.dim, op.data)
    shape = check.rank(op.indices, op.data.type.rank)
    for axis, size in enumerate(op.data.type.shape):
        if axis != op.dim:
            check.at_most(shape[axis], size, f"{op.indices} exceeds {op.data} on axis {axis}")
    return op.data.type.with_shape(shape)


def gather_ranges(op: GatherRanges, check: Checker) -> tuple[TensorType, TensorType]:
    check.rank(op.data, 1)
    check.rank(op.output, 1)
    examples, runs, _ = check.rank(op.ranges, 3)
    check.shape(op.ranges, (examples, runs, 2))
    return op.output.type, op.ranges.type.with_shape([examples])


def scatter_data(op: ScatterData, check: Checker) -> TensorType:
    data = check.rank_at_least(op.data, 1)
    slice_count, _ = check.rank(op.indices, 2)
    check.shape(op.slices, (slice_count, *data[_coordinate_count(check, op.indices, len(data)) :]))
    if op.cumulative:
        check.kind(op.data, "numeric", "complex")
    else:
        CHECKS["same_elem_type"](check, (op.slices, op.data), ())
    return op.data.type


def scatter_elements(op: ScatterElements, check: Checker) -> TensorType:
    gather_elements(op, check)
    if op.reduction in (ScatterReduction.MIN, ScatterReduction.MAX):
        check.kind(op.data, "float", "integer", "bool")
    return op.data.type

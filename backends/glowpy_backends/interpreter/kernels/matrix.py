"""Matrix products."""

from __future__ import annotations

import numpy as np

from glowpy.ir.generated import (
    BatchMatMul,
    FullyConnected,
    GatherMatMul,
    IntegerMatMul,
    MatMul,
    WeightOnlyMatMul,
)
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.codings import Coding, coding_of, decode
from glowpy_backends.interpreter.kernels.common import wrap_index
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import whole


@kernel(MatMul, view=whole, reorder_sums=True, parallel_axis={"dest": 0, "lhs": 0})
def mat_mul(dest: Array, lhs: Array, rhs: Array) -> None:
    for row in range(dest.shape[0]):
        for column in range(dest.shape[1]):
            dest[row, column] = 0
        for k in range(lhs.shape[1]):
            factor = lhs[row, k]
            for column in range(dest.shape[1]):  # Innermost, so that it vectorises.
                dest[row, column] += factor * rhs[k, column]


@kernel(BatchMatMul, view=whole, reorder_sums=True, parallel_axis=0)
def batch_mat_mul(dest: Array, lhs: Array, rhs: Array) -> None:
    for batch in range(dest.shape[0]):
        mat_mul(dest[batch], lhs[batch], rhs[batch])


@kernel(FullyConnected, view=whole, reorder_sums=True)
def fully_connected(dest: Array, src: Array, weights: Array, bias: Array) -> None:
    mat_mul(dest, src, weights)
    for row in range(dest.shape[0]):
        for column in range(dest.shape[1]):
            dest[row, column] += bias[column]


@kernel(IntegerMatMul, view=whole)
def integer_mat_mul(
    dest: Array, lhs: Array, rhs: Array, lhs_offset: Array, rhs_offsets: Array
) -> None:
    for row in range(dest.shape[0]):
        for column in range(dest.shape[1]):
            dest[row, column] = 0
        for k in range(lhs.shape[1]):
            factor = np.int32(lhs[row, k]) - lhs_offset[0]
            for column in range(dest.shape[1]):
                dest[row, column] += factor * (np.int32(rhs[k, column]) - rhs_offsets[column])


@kernel(WeightOnlyMatMul, view=whole, keeps=["half"], coding=coding_of("weights"))
def weight_only_mat_mul(
    dest: Array,
    lhs: Array,
    weights: Array,
    scales: Array | None,
    offsets: Array | None,
    block_size: int,
    coding: Coding,
) -> None:
    for row in range(dest.shape[0]):
        for column in range(dest.shape[1]):
            dest[row, column] = 0
        for k in range(lhs.shape[1]):
            factor, block = lhs[row, k], k // block_size
            for column in range(dest.shape[1]):
                weight = np.float32(decode(weights[k, column], coding))
                if offsets is not None:
                    weight -= offsets[block, column]
                if scales is not None:
                    weight *= scales[block, column]
                dest[row, column] += factor * weight


@kernel(GatherMatMul, view=whole, keeps=["half"], coding=coding_of("weights"))
def gather_mat_mul(
    dest: Array,
    lhs: Array,
    weights: Array,
    indices: Array,
    scales: Array | None,
    offsets: Array | None,
    block_size: int,
    coding: Coding,
) -> None:
    for row in range(dest.shape[0]):
        matrix = wrap_index(indices[row], len(weights))
        for column in range(dest.shape[1]):
            dest[row, column] = 0
        for k in range(lhs.shape[1]):
            factor, block = lhs[row, k], k // block_size
            for column in range(dest.shape[1]):
                weight = np.float32(decode(weights[matrix, k, column], coding))
                if offsets is not None:
                    weight -= offsets[matrix, block, column]
                if scales is not None:
                    weight *= scales[matrix, block, column]
                dest[row, column] += factor * weight

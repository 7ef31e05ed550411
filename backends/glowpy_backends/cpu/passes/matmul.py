"""Replaces matmuls and convolutions by this back end's own instructions.

A bias becomes an ordinary addition, which fusion then takes into the epilogue like any other.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial, reduce
from typing import cast

import numpy as np

from glowpy.compiler.constants import derived, is_finite
from glowpy.graph.arrays.slicing import take
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.formula import Formula
from glowpy.ir.generated import BatchMatMul, Convolution, FullyConnected, MatMul
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.mapped_files import aligned_copy
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import HALVES, ElemKind
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.instructions import NodeMethods
from glowpy_backends.cpu.layout import winograd
from glowpy_backends.cpu.layout.tiles import choose_tile
from glowpy_backends.cpu.passes.packing import packed, packed_matrices
from glowpy_backends.cpu.schedules.convolution import MOST_TAPS, can_skip_padding
from glowpy_backends.cpu.schedules.depthwise import fits_vector
from glowpy_backends.cpu.schedules.thin_products import most_dotted_columns
from glowpy_backends.cpu.target import Target

_KINDS = {kind for kind in ElemKind if kind.group in ("float", "integer") and kind.bits >= 32}
_FEW_CHANNELS = 16
_SHORTEST_SPARSE_RUN = 32


def lower_product(
    sparse: Container[Instruction], target: Target, g: Builder, op: Instruction
) -> Value | None:
    """`sparse` has the instructions whose first operand is likely to hold many zeros."""
    if not _suits_gemm(op):
        return None
    match op:
        case MatMul() | BatchMatMul():
            return _product(target, g, op.lhs, op.rhs, op.dest.type, op in sparse)
        case FullyConnected():
            product = _product(target, g, op.src, op.weights, op.dest.type, op in sparse)
            return g.add(product, op.bias)
        case Convolution():
            sums = (_convolution(target, g, part, op in sparse) for part in _with_few_taps(g, op))
            return g.add(reduce(g.add, sums), op.bias)
    return None


def lower_winograd(
    sparse: Container[Instruction], target: Target, g: Builder, op: Instruction
) -> Value | None:
    if not isinstance(op, Convolution) or not _suits_gemm(op):
        return None
    if op.src.type.kind is not ElemKind.FLOAT32:
        return None
    sums = _winograd(target, g, op, op in sparse)
    return sums and g.add(sums, op.bias)


def _suits_gemm(op: Instruction) -> bool:
    kinds = {value.type.kind for value in op.operands}
    return len(kinds) == 1 and kinds <= _KINDS and all(value.type.size != 0 for value in op.writes)


def _product(
    target: Target, g: Builder, lhs: Value, rhs: Value, result: TensorType, is_sparse: bool
) -> Value:
    *batch, depth, columns = rhs.type.shape
    if constant_data(rhs) is not None and dims.provably_at_most(
        columns, most_dotted_columns(depth)
    ):
        turned = g.transpose(rhs, shuffle=(*range(len(batch)), len(batch) + 1, len(batch)))
        return extended(g).cpu_mat_mul(
            lhs, turned, dest_type=result, transposed_rhs=True, epilogue=plain_epilogue(result)
        )
    rhs = packed_matrices(target, g, rhs)
    sparse = is_sparse and may_skip_zeros(rhs, lhs.type.shape[-1])
    epilogue = plain_epilogue(result)
    return extended(g).cpu_mat_mul(lhs, rhs, dest_type=result, sparse=sparse, epilogue=epilogue)


def may_skip_zeros(panels: Value, depth: Dim) -> bool:
    """Zero times an infinite weight is NaN. A short run is not worth the search."""
    data = constant_data(panels)
    if data is None or not dims.provably_at_most(_SHORTEST_SPARSE_RUN, depth):
        return False
    return data.size > 0 and panels.type.kind in (ElemKind.FLOAT32, *HALVES) and is_finite(data)


def _winograd(target: Target, g: Builder, op: Convolution, is_sparse: bool) -> Value | None:
    data = constant_data(op.filter)
    if data is None or op.group != 1 or op.strides != (1, 1):
        return None
    filters, *window, channels = data.shape
    side = winograd.best_side(target, data.shape, op.dilation, op.dest.type.shape, is_sparse)
    if side is None or not can_skip_padding(channels) or winograd.needs_exact_sums(data):
        return None
    width = choose_tile(target, filters).width
    tiling = winograd.Tiling.of(window, op.dilation, side)
    filter = derived(data, "taps first", lambda: aligned_copy(data.transpose(1, 2, 3, 0)))
    if not np.isfinite(filter).all():
        return None
    panels = derived(filter, (side, width), lambda: winograd.packed_filter(filter, tiling, width))
    return extended(g).cpu_winograd_convolution(
        op.src,
        g.adopt(op.filter.name, filter),
        g.adopt(f"{op.filter.name}.transformed", panels),
        dest_type=op.dest.type,
        tile=side,
        dilation=op.dilation,
        blockwise=winograd.suits_blocks(target, tiling, channels, filters),
        pads=op.pads,
        epilogue=plain_epilogue(op.dest.type),
    )


def _with_few_taps(g: Builder, op: Convolution) -> Iterator[Convolution]:
    """Convolutions that add up to this one, without its bias. Each has a part of the window."""
    if math.prod(op.kernels) <= MOST_TAPS:
        yield op
        return
    src, data = padded(g, op.src, op.pads), constant_data(op.filter)
    height, width = op.kernels
    rows, columns = max(MOST_TAPS // width, 1), min(width, MOST_TAPS)
    for first in itertools.product(range(0, height, rows), range(0, width, columns)):
        kernels = min(rows, height - first[0]), min(columns, width - first[1])
        taps = {axis: (first[axis - 1], kernels[axis - 1], 1) for axis in (1, 2)}
        pixels = {
            axis: (start * gap, src.type.shape[axis] - (whole - count) * gap, 1)
            for (axis, (start, count, _)), whole, gap in zip(
                taps.items(), op.kernels, op.dilation, strict=True
            )
        }
        if data is None:
            filter = take(g, op.filter, taps)
        else:
            part = data[:, first[0] :, first[1] :][:, : kernels[0], : kernels[1]]
            filter = g.adopt(
                op.filter.name, derived(data, (first, kernels), partial(aligned_copy, part))
            )
        yield op.clone(src=take(g, src, pixels), filter=filter, kernels=kernels, pads=(0, 0, 0, 0))


def _convolution(target: Target, g: Builder, op: Convolution, is_sparse: bool) -> Value:
    filters, *_, depth = op.filter.type.shape

    def as_matrices(filter: Value) -> Value:
        by_group = (op.group, filters // op.group, dims.product(op.kernels) * depth)
        return g.transpose(g.reshape(filter, by_group), shuffle=(0, 2, 1))

    is_depthwise = op.group > 1 and filters == op.group * depth and fits_vector(depth, target)
    is_depthwise &= op.src.type.kind is ElemKind.FLOAT32
    if is_depthwise:
        build: Callable[..., Value] = extended(g).cpu_depthwise_convolution
        fixed = g.reshape(op.filter, (filters, *op.kernels, depth))  # Its window may be symbolic.
        filter = g.transpose(fixed, shuffle=(1, 2, 3, 0))
    else:
        filter = packed(target, g, op.filter, as_matrices, recipe=f"filter in {op.group} groups")
        sparse = is_sparse and may_skip_zeros(filter, depth)
        build = partial(extended(g).cpu_convolution, sparse=sparse)

    src, pads = op.src, op.pads
    run = filters if is_depthwise else depth
    if set(pads) != {0} and prefers_padded_copy(run, op.group, op.kernels, op.dilation):
        src, pads = padded(g, src, pads), (0, 0, 0, 0)
    return build(
        src,
        filter,
        dest_type=op.dest.type,
        kernels=op.kernels,
        strides=op.strides,
        pads=pads,
        dilation=op.dilation,
        epilogue=plain_epilogue(op.dest.type),
    )


def prefers_padded_copy(
    run: Dim, groups: int, kernels: Sequence[int], dilation: Sequence[int]
) -> bool:
    """Where no padding has to be skipped, a row of the kernel is one run of memory.

    That repays copying an image with few channels, whose runs would otherwise be very short.
    """
    is_shallow = isinstance(run, int) and run < _FEW_CHANNELS and groups == 1
    return (is_shallow and kernels[1] > 1 and dilation[1] == 1) or not can_skip_padding(run)


def padded(g: Builder, image: Value, pads: Sequence[Dim], filling: int | Value = 0) -> Value:
    (batch, height, width, channels), (top, left, bottom, right) = image.type.shape, pads
    type = image.type.with_shape((batch, top + height + bottom, left + width + right, channels))
    frame = (
        g.splat(type, value=filling)
        if isinstance(filling, int)
        else g.broadcast_to(filling, type.shape)
    )
    return g.insert_tensor(frame, image, offsets=(0, top, left, 0))


def plain_epilogue(result: TensorType) -> Formula:
    """The epilogue that passes the sums on unchanged."""
    shape = (dims.product(result.shape[:-1]), result.shape[-1])
    return Formula(shape, (Value("0", result.with_shape(shape)),), ())


def extended(g: Builder) -> NodeMethods:
    """Importing this back end's instructions gave every graph builder their methods."""
    return cast(NodeMethods, g)

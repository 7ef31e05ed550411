"""Chooses the convolutions and pools that run on channels-first planes, and lowers them."""

from __future__ import annotations

import math
from typing import Any

from glowpy.graph.builder import Builder
from glowpy.ir.function import Function
from glowpy.ir.generated import AvgPool, Convolution, MaxPool, SlidingMax
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Storage, Value
from glowpy.ir.windows import channels_last, is_channels_first, windows
from glowpy.types import dims
from glowpy.types.kinds import HALVES, ElemKind
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.instructions import CPUSlidingMax
from glowpy_backends.cpu.layout.planes import (
    BYTES,
    FLOATS,
    LONGEST_SHUFFLED_STRIDE,
    MOST_FILTERS,
    filters_per_item,
    patch_size,
    pools_by_patch,
)
from glowpy_backends.cpu.passes.matmul import extended, plain_epilogue
from glowpy_backends.cpu.schedules.depthwise import fits_vector
from glowpy_backends.cpu.schedules.planar_pools import sliding_planes
from glowpy_backends.cpu.target import Target

_DEEPEST_SHALLOW_GROUP = 4
_LONGEST_SHORT_SUM = 64
"""With up to this many terms, transposing a result takes about as long as computing it."""


def prefers_planes(target: Target, op: Instruction, *, follows: bool, precedes: bool) -> bool:
    """Whether vectors should run along the rows of an image, instead of its channels.

    `follows` and `precedes` tell whether the image is channels-first before and after `op`.
    The choice decides the order of a sum, so it must not depend on the size of the image.
    """
    if not isinstance(op, Convolution | MaxPool | AvgPool) or len(op.kernels) != 2:
        return False
    if target.spares_memory:
        return False
    kind = op.src.type.kind
    is_float = kind in FLOATS or kind in HALVES
    if not (is_float or (kind in BYTES and isinstance(op, MaxPool))):
        return False
    down, across = windows(op.kernels, op.strides, op.pads, op.members.get("dilation", ()))
    is_alone, splits_cheaply = follows and precedes, across.stride <= LONGEST_SHUFFLED_STRIDE
    if not isinstance(op, Convolution):
        _, height, width, channels = channels_last(op.src.type.shape, op.layout)
        most = target.lanes // (2 if follows or precedes else 4)  # Or it costs two transposes.
        is_long = across.kernel >= target.lanes and not pools_by_patch(target, kind, down, across)
        # A maximum is the same in any order.
        is_narrow = dims.provably_at_most(height if width == 1 else width, target.lanes // 2)
        fills_rows = (splits_cheaply or is_long) and not (is_narrow and isinstance(op, MaxPool))
        return (is_alone and fills_rows) or dims.provably_at_most(channels, most)
    if not op.filter.type.is_static or op.filter.type.size == 0:
        return False
    filters, *_, depth = channels_last(op.filter.type.shape_at({}), op.layout)
    per_group = filters // op.group
    at_once = filters_per_item(per_group)
    if patch_size(target, kind, down, across, at_once) is None:
        return False
    if is_alone and depth <= _DEEPEST_SHALLOW_GROUP:
        is_short = depth * math.prod(op.kernels) <= _LONGEST_SHORT_SUM
        if (is_short and at_once >= MOST_FILTERS // 2) or (splits_cheaply and at_once == per_group):
            return True
    if op.kernels == (1, 1) and op.group == 1 and not follows:
        return False  # Transposing would cost as much as the idle lanes.
    is_depthwise = per_group == depth and fits_vector(depth, target)
    is_depthwise &= kind is not ElemKind.FLOAT64
    return (filters if is_depthwise else per_group) <= target.lanes // 2


def stays_in_planes(target: Target, op: Instruction) -> bool:
    """Whether lowering must leave the instruction channels-first."""
    return prefers_planes(target, op, follows=True, precedes=True) and is_channels_first(
        op.members["layout"]
    )


def turn_column(g: Builder, op: Instruction) -> Value | None:
    """A plane of one column has the elements of one row, along which vectors can run."""
    if not isinstance(op, Convolution | MaxPool | AvgPool) or op.pads[1::2] != (0, 0):
        return None
    if op.src.type.shape[-1] != 1 or op.src.type.shape[-2] == 1:
        return None
    names = {"kernels", "strides", "dilation"} & op.members.keys()
    members: dict[str, Any] = {name: op.members[name][::-1] for name in names}
    members["pads"] = (0, op.pads[0], 0, op.pads[2])

    def as_row(type: TensorType) -> TensorType:
        return type.with_shape((*type.shape[:2], 1, type.shape[2]))

    images = {v: g.reshape(v, as_row(v.type).shape) for v in op.reads if v.type.rank == 4}
    return g.reshape(g.rebuild(op, images, as_row(op.dest.type), **members), op.dest.type.shape)


def lower_planar_convolution(g: Builder, op: Instruction) -> Value | None:
    """Any convolution that is still channels-first has been chosen."""
    if not isinstance(op, Convolution) or not is_channels_first(op.layout):
        return None
    if (result := op.dest.type).size == 0:
        return g.splat(result, value=0)
    sums = extended(g).cpu_planar_convolution(
        op.src,
        op.filter,
        dest_type=result,
        strides=op.strides,
        pads=op.pads,
        dilation=op.dilation,
        group=op.group,
        epilogue=plain_epilogue(result),
    )
    return g.add(sums, g.reshape(op.bias, (op.bias.type.size, 1, 1)))


def drop_unread_argmax(function: Function, target: Target) -> None:
    """Positions are twice as many bytes as the maxima, and most pools have no use for them."""
    if not any(isinstance(op, SlidingMax) for op in function):
        return
    regions = Regions(function.instructions)
    read = {regions[v].buffer for op in function if not is_bookkeeping(op) for v in op.reads}
    for position, op in enumerate(function.instructions):
        if isinstance(op, SlidingMax) and sliding_planes(op, target):
            buffer = regions[op.argmax].buffer
            if buffer.storage is Storage.ACTIVATION and buffer not in read:
                function.instructions[position] = CPUSlidingMax(
                    op.dest, op.src, name=op.name, **op.members
                )

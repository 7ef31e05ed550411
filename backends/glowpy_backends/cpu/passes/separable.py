"""Joins a depthwise convolution with the pointwise ones around it, if their images are large."""

from __future__ import annotations

from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.dataflow import Dataflow
from glowpy.ir.windows import windows
from glowpy.types import dims
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.instructions import (
    CPUConvolution,
    CPUDepthwiseConvolution,
    CPUSeparableConvolution,
)
from glowpy_backends.cpu.passes.matmul import plain_epilogue
from glowpy_backends.cpu.target import Target

_LONGEST_SPAN = 7
_MOST_CHANNELS = 512
_UNKNOWN_PIXELS = 80 * 80
"""What a symbolic image is judged at. Layers with so few weights come early, on large images."""


def join_separable(function: Function, target: Target) -> None:
    if target.spares_memory or not any(isinstance(op, CPUDepthwiseConvolution) for op in function):
        return
    flow = Dataflow(function)
    replaced: dict[int, Instruction | None] = {}
    # Last first: a pointwise layer between two depthwise ones goes with the later.
    for position, op in reversed(list(enumerate(flow.instructions))):
        if not isinstance(op, CPUDepthwiseConvolution) or not _suits_sweep(op):
            continue
        before = flow.producer(position, op.src)
        after = min(flow.readers[position], default=flow.end)
        if before is None or not _may_join(flow, target, before, position, pointwise=before):
            before = None
        joins_after = after not in replaced and _may_join(
            flow, target, position, after, pointwise=after
        )
        members = [*([] if before is None else [before]), position, *[after] * joins_after]
        if len(members) > 1 and _can_run_as_one(flow, members):
            replaced |= dict.fromkeys(members)
            replaced[members[-1]] = _joined([flow.instructions[n] for n in members])
    kept = (replaced.get(position, op) for position, op in enumerate(flow.instructions))
    function.instructions = [op for op in kept if op is not None]


def _suits_sweep(op: CPUDepthwiseConvolution) -> bool:
    axes = windows(op.kernels, op.strides, op.pads, op.dilation)
    is_small = all(max(axis.span, axis.stride) <= _LONGEST_SPAN for axis in axes)
    return is_small and dims.provably_at_most(op.filter.type.shape[-1], _MOST_CHANNELS)


def _may_join(flow: Dataflow, target: Target, first: int, second: int, pointwise: int) -> bool:
    """Whether the image between the two is private to them, and would not stay in cache."""
    if flow.readers[first] != {second} or second == flow.end:
        return False
    layer, reader = flow.instructions[pointwise], flow.instructions[second]
    if not _is_small_pointwise(layer, target):
        return False
    assert isinstance(reader, CPUConvolution | CPUDepthwiseConvolution)
    image, region = reader.src, flow.regions[reader.src]
    if (
        flow.producer(second, image) != first
        or image.type != flow.instructions[first].writes[0].type
    ):
        return False
    if any(flow.regions[other].may_overlap(region) for other in reader.reads[1:]):
        return False
    _, height, width, channels = image.type.shape
    pixels = height * width if isinstance(height * width, int) else _UNKNOWN_PIXELS
    return image.type.kind is ElemKind.FLOAT32 and dims.provably_at_most(
        target.l2_bytes, 4 * pixels * channels
    )


def _is_small_pointwise(op: Instruction, target: Target) -> bool:
    """Every row of the image reads all of its weights."""
    if not isinstance(op, CPUConvolution) or op.src.type.kind is not ElemKind.FLOAT32:
        return False
    is_pointwise = op.kernels == op.strides == (1, 1) and set(op.pads) == {0}
    is_packed = op.filter.type.rank == 4 and op.filter.type.shape[0] == 1
    return (
        is_pointwise
        and is_packed
        and dims.provably_at_most(op.filter.type.nbytes, target.l2_bytes // 16)
    )


def _can_run_as_one(flow: Dataflow, members: list[int]) -> bool:
    """Whether each would read the same in the last one's place, while that one writes."""
    dest = flow.regions[flow.instructions[members[-1]].writes[0]]
    for position in members:
        for value in flow.instructions[position].reads[position != members[0] :]:
            if flow.writers_between(value, position, members[-1]) or flow.regions[
                value
            ].may_overlap(dest):
                return False
    return True


def _joined(stages: list[Instruction]) -> CPUSeparableConvolution:
    first, last = stages[0], stages[-1]
    (depthwise,) = (op for op in stages if isinstance(op, CPUDepthwiseConvolution))
    expansion, projection = (op if isinstance(op, CPUConvolution) else None for op in (first, last))
    unused = plain_epilogue(depthwise.dest.type)
    return CPUSeparableConvolution(
        last.writes[0],
        first.reads[0],
        depthwise.filter,
        expansion and expansion.filter,
        projection and projection.filter,
        [value for op in stages for value in op.reads[2:]],
        kernels=depthwise.kernels,
        strides=depthwise.strides,
        pads=depthwise.pads,
        dilation=depthwise.dilation,
        after_expansion=expansion.epilogue if expansion else unused,
        after_filter=depthwise.epilogue,
        after_projection=projection.epilogue if projection else unused,
        name=depthwise.name,
    )

"""The stages of a separable convolution, as the instructions that were joined to make it."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

from glowpy.ir.formula import Formula
from glowpy.ir.value import Value
from glowpy.ir.windows import windows
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import (
    CPUConvolution,
    CPUDepthwiseConvolution,
    CPUSeparableConvolution,
)


class Stages(NamedTuple):
    """The values between them are placeholders, which belong to no function."""

    expansion: CPUConvolution | None
    depthwise: CPUDepthwiseConvolution
    projection: CPUConvolution | None

    @property
    def present(self) -> list[CPUConvolution | CPUDepthwiseConvolution]:
        return [stage for stage in (self.expansion, self.depthwise, self.projection) if stage]


def stages_of(op: CPUSeparableConvolution) -> Stages:
    inputs, (images, height, width, _) = iter(op.inputs), op.src.type.shape

    def inputs_of(formula: Formula) -> list[Value]:
        return list(islice(inputs, len(formula.parameters[1:])))

    def between(*image: Dim) -> Value:
        return Value("", op.src.type.with_shape((images, *image, op.filter.type.shape[-1])))

    def pointwise(dest: Value, src: Value, filter: Value, after: Formula) -> CPUConvolution:
        return CPUConvolution(dest, src, filter, inputs_of(after), kernels=(1, 1), epilogue=after)

    down, across = windows(op.kernels, op.strides, op.pads, op.dilation)
    src = between(height, width) if op.expansion else op.src
    dest = between(down.positions(height), across.positions(width)) if op.projection else op.dest
    window = {name: op.members[name] for name in ("kernels", "strides", "pads", "dilation")}
    return Stages(
        pointwise(src, op.src, op.expansion, op.after_expansion) if op.expansion else None,
        CPUDepthwiseConvolution(
            dest, src, op.filter, inputs_of(op.after_filter), epilogue=op.after_filter, **window
        ),
        pointwise(op.dest, dest, op.projection, op.after_projection) if op.projection else None,
    )

"""Convolutions. Each becomes a two-dimensional Convolution, which back ends run fastest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.builder import OnnxBuilder
from glowpy.importer.composing.images import (
    blend,
    spatial_rank,
    to_channels_first,
    to_channels_last,
)
from glowpy.importer.composing.moving import take
from glowpy.importer.composing.positions import positions
from glowpy.importer.composing.sliding import (
    AUTO_PADS,
    auto_padded,
    declared_windows,
    kernels_of,
    on_planes,
    window_taps,
    with_total_padding,
)
from glowpy.importer.registry import Ints, imports
from glowpy.ir import dims
from glowpy.ir.conditions import Condition
from glowpy.ir.dims import Dim
from glowpy.ir.value import Value
from glowpy.ir.windows import Window


@imports("Conv")
def conv(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    auto_pad: Annotated[str, AUTO_PADS] = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    kernels = kernels_of(g, x, w, kernel_shape)
    declared = declared_windows(spatial_rank(x), kernels, strides, pads, dilations, auto_pad)
    windows = [
        auto_padded(*axis, auto_pad) for axis in zip(declared, x.type.shape[2:], strict=True)
    ]
    return _convolve(g, x, w, b, windows, group)


@imports("ConvTranspose")
def conv_transpose(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    auto_pad: Annotated[str, AUTO_PADS] = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    rank, kernels = spatial_rank(x), kernels_of(g, x, w, kernel_shape)
    windows = declared_windows(rank, kernels, strides, pads, dilations, auto_pad)
    for name, sizes in (("output_padding", output_padding), ("output_shape", output_shape)):
        if sizes and (len(sizes) != rank or min(sizes) < 0):
            raise GlowError(f"{name} must describe {rank} axes, and must not be negative")
    extents = []
    for axis, (window, size) in enumerate(zip(windows, x.type.shape[2:], strict=True)):
        extra = output_padding[axis] if output_padding else 0
        extent = window.extent(size) + extra
        if output_shape or auto_pad.startswith("SAME"):
            uncropped = extent + window.pad_before + window.pad_after
            extent = output_shape[axis] if output_shape else size * window.stride
            windows[axis] = with_total_padding(
                window, dims.maximum(uncropped - extent, 0), auto_pad
            )
        g.require(Condition(0, "<=", extent), "pads crop more than the filters cover")
        extents.append(extent)
    return _convolve_by_phase(g, x, w, b, windows, group, extents)


def _convolve(
    g: OnnxBuilder, x: Value, w: Value, b: Value | None, windows: Sequence[Window], group: int
) -> Value:
    if len(windows) > 2:
        return _convolve_frames(g, x, w, b, windows, group)
    if b is None:
        b = g.constant("no_bias", np.zeros(g.facts.fix(w.type.shape[0]), w.type.dtype))
    dilation = [1, *(window.dilation for window in windows)][-2:]
    return on_planes(g, g.convolution, windows, x, w, bias=b, group=group, dilation=dilation)


def _convolve_frames(
    g: OnnxBuilder, x: Value, w: Value, b: Value | None, windows: Sequence[Window], group: int
) -> Value:
    """One axis less: the positions on the first join the batch, and its taps join the channels."""
    (batch, channels, frames, *image), (filters, depth, kernel, *rest) = x.type.shape, w.type.shape
    taps = window_taps(g, windows[0], frames)
    count = taps.value.type.shape[0]
    taps = taps.reshape(count * kernel, 1)
    x = blend(g, x, 2, taps, taps.is_within(0, frames - 1))
    x = _swap_channels_and_frames(g, g.reshape(x, (batch, channels, count, kernel, *image)))
    x = g.reshape(x, (batch * count, channels * kernel, *image))
    y = _convolve(g, x, g.reshape(w, (filters, depth * kernel, *rest)), b, windows[1:], group)
    return _swap_channels_and_frames(g, g.reshape(y, (batch, count, *y.type.shape[1:])))


def _swap_channels_and_frames(g: OnnxBuilder, x: Value) -> Value:
    return g.transpose(x, shuffle=(0, 2, 1, *range(3, x.type.rank)))


def _convolve_by_phase(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    b: Value | None,
    windows: Sequence[Window],
    group: int,
    extents: Sequence[Dim],
) -> Value:
    """A transposed convolution, as a plain one with more filters.

    The output pixel `i * stride + phase` meets only every stride-th tap. So each phase is an
    unstrided convolution with a short filter, and the phases' results interleave.
    """
    if group < 1:
        raise GlowError("group must be at least 1")
    plain, cuts = [], {}
    for axis, (window, extent) in enumerate(zip(windows, extents, strict=True), start=1):
        phase = _phase_window(window)
        # Padding less saves computing most of what would be cropped.
        skipped = dims.minimum(window.pad_before // window.stride, phase.span - 1)
        needed = dims.ceil_div(window.pad_before + extent, window.stride)
        after = dims.maximum(needed - x.type.shape[axis + 1], 0)
        plain.append(replace(phase, pad_before=phase.span - 1 - skipped, pad_after=after))
        cuts[axis] = (window.pad_before - skipped * window.stride, extent, 1)
    strides, per_group = [window.stride for window in windows], w.type.shape[1]
    if b is not None:
        repeated = (group, dims.product(strides), per_group)
        b = g.broadcast_to(g.reshape(b, (group, 1, per_group)), repeated)
        b = g.reshape(b, [b.type.size])
    y = _convolve(g, x, _phase_filters(g, w, windows, group), b, plain, group)
    y = _interleaved(g, to_channels_last(g, y), (group, *strides, per_group))
    return to_channels_first(g, take(g, y, cuts))


def _phase_window(window: Window) -> Window:
    """With a stride, the gaps that dilation leaves become taps of weight zero."""
    if window.stride == 1:
        return Window(window.kernel, dilation=window.dilation)
    return Window(-(-window.span // window.stride))


def _phase_filters(g: OnnxBuilder, w: Value, windows: Sequence[Window], group: int) -> Value:
    """From `[C, M/group, *kernels]` to `[group * phases * M/group, C/group, *taps]`."""
    channels, per_group = w.type.shape[:2]
    problem = f"group={group} does not divide the {channels} input channels"
    g.require(Condition(channels % group, "==", 0), problem)
    split: list[int] = []
    for axis, window in enumerate(windows, start=2):
        phase = _phase_window(window)
        backwards = phase.span - 1 - Term(g, positions(g, phase.kernel)) * phase.dilation
        offsets = Term(g, positions(g, window.stride, axes_after=1)) + backwards * window.stride
        offsets = offsets.reshape(window.stride * phase.kernel, 1)
        is_tap = (offsets % window.dilation <= 0) & (offsets <= window.span - 1)
        w = blend(g, w, axis, offsets / window.dilation, is_tap)
        split += [window.stride, phase.kernel]
    w = g.reshape(w, (group, channels // group, per_group, *split))
    w = g.transpose(w, shuffle=(0, *range(3, w.type.rank, 2), 2, 1, *range(4, w.type.rank, 2)))
    filters = group * dims.product(split[::2]) * per_group
    return g.reshape(w, (filters, channels // group, *split[1::2]))


def _interleaved(g: OnnxBuilder, y: Value, channels: Sequence[Dim]) -> Value:
    """Spread over the image the phases in the last axis, which is `[group, *phases, M/group]`."""
    (batch, *positions, _), (group, *phases, per_group) = y.type.shape, channels
    groups = len(positions) + 1
    paired = (axis for position in range(1, groups) for axis in (position, groups + position))
    y = g.reshape(y, (batch, *positions, *channels))
    y = g.transpose(y, shuffle=(0, *paired, groups, 2 * groups))
    sizes = (count * stride for count, stride in zip(positions, phases, strict=True))
    return g.reshape(y, (batch, *sizes, group * per_group))

"""A convolution of any rank as a two-dimensional Convolution, which back ends run fastest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.images import blend
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.sliding import on_planes, window_taps
from glowpy.ir.value import Value
from glowpy.ir.windows import Window


def convolve(
    g: GuardedBuilder, x: Value, w: Value, b: Value | None, windows: Sequence[Window], group: int
) -> Value:
    if len(windows) > 2:
        return _convolve_frames(g, x, w, b, windows, group)
    if b is None:
        b = g.constant("no_bias", np.zeros(g.env.fix(w.type.shape[0]), w.type.dtype))
    dilation = [1, *(window.dilation for window in windows)][-2:]
    return on_planes(g, g.convolution, windows, x, w, bias=b, group=group, dilation=dilation)


def _convolve_frames(
    g: GuardedBuilder, x: Value, w: Value, b: Value | None, windows: Sequence[Window], group: int
) -> Value:
    """Drop the first spatial axis: its positions join the batch, and its taps the channels."""
    (batch, channels, frames, *image), (filters, depth, kernel, *rest) = x.type.shape, w.type.shape
    taps = window_taps(g, windows[0], frames)
    count = taps.value.type.shape[0]
    # One gather from the frames of all channels gives `[batch, count, channels, kernel, ...]`.
    taps, table = taps.reshape(count, 1, kernel), (count * channels * kernel, 1)
    indices = Term(g, positions(g, channels, axes_after=1)) * frames + taps
    is_inside = Term(
        g, g.broadcast_to(taps.is_within(0, frames - 1).value, (count, channels, kernel))
    )
    x = g.reshape(x, (batch, channels * frames, *image))
    x = blend(g, x, 1, indices.reshape(*table), is_inside.reshape(*table))
    x = g.reshape(x, (batch * count, channels * kernel, *image))
    y = convolve(g, x, g.reshape(w, (filters, depth * kernel, *rest)), b, windows[1:], group)
    return _swap_channels_and_frames(g, g.reshape(y, (batch, count, *y.type.shape[1:])))


def _swap_channels_and_frames(g: GuardedBuilder, x: Value) -> Value:
    return g.transpose(x, shuffle=(0, 2, 1, *range(3, x.type.rank)))

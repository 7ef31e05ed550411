"""A transposed convolution as plain ones with more filters: the polyphase decomposition.

The output pixel `i * stride + phase` meets only some of the taps. So each phase is an unstrided
convolution with a short filter, and the phases' results interleave. No filter is filled up with
zeros, which would cost time and turn the neighbours of an infinity into NaN.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.convolving import convolve
from glowpy.importer.decompositions.images import to_channels_first, to_channels_last
from glowpy.ir.value import Value
from glowpy.ir.windows import Window
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim

_FEW_FILTERS = 4


@dataclass
class _Run:
    """Neighbouring phases of one axis that read the same pixels, and so share a convolution."""

    phases: int
    lags: list[int]
    """How far before the pixel `i` each tap reads, farthest first. There may be no tap."""
    taps: list[int]
    """Phase by phase."""


class _Axis:
    """Its convolutions give `count` values of `i`, after leaving out the first `skipped`."""

    def __init__(self, window: Window, size: Dim, extent: Dim) -> None:
        self._window, self._size = window, size
        self.runs = _runs(window)
        lags = [run.lags for run in self.runs if run.lags]
        # Padding less saves computing most of what would be cropped.
        self._skipped = dims.minimum(window.pad_before // window.stride, min(x[0] for x in lags))
        needed = dims.ceil_div(window.pad_before + extent, window.stride)
        self._end = dims.maximum(needed, size + max(x[-1] for x in lags))
        self.count = self._end - self._skipped
        self.cut = (window.pad_before - self._skipped * window.stride, extent, 1)

    def window_of(self, run: _Run) -> Window:
        apart = self._window.dilation // math.gcd(self._window.dilation, self._window.stride)
        before, after = run.lags[0] - self._skipped, self._end - self._size - run.lags[-1]
        return Window(len(run.lags), 1, before, after, apart)


def convolve_by_phase(
    g: GuardedBuilder,
    x: Value,
    w: Value,
    b: Value | None,
    windows: Sequence[Window],
    group: int,
    extents: Sequence[Dim],
) -> Value:
    if group < 1:
        raise GlowError("group must be at least 1")
    (batch, _, *image), (channels, per_group, *_) = x.type.shape, w.type.shape
    problem = f"group={group} does not divide the {channels} input channels"
    g.require(Condition(channels % group, "==", 0), problem)
    # A single pixel gives one copy of the filter, and with that stride its phases need no padding.
    windows = [
        replace(w, stride=w.span) if size == 1 else w
        for w, size in zip(windows, image, strict=True)
    ]
    axes = list(map(_Axis, windows, image, extents))
    counts, rank = [axis.count for axis in axes], len(axes)
    # With few channels in a run, it is cheaper to interleave whole planes.
    in_planes = dims.provably_at_most(per_group, _FEW_FILTERS) and (group > 1 or rank > 1)
    before, after = ([batch], counts) if in_planes else ([batch, *counts], [])
    bias = b or g.splat(x.type.with_shape([group * per_group]), value=0)
    bias = g.reshape(bias, (group, *[1] * rank, per_group))

    def results(runs: Sequence[_Run]) -> Value:
        """`[*before, group, *phases, M/group, *after]`. An axis with no run has all its phases."""
        if len(runs) < rank:
            parts = [results([*runs, run]) for run in axes[len(runs)].runs]
            return g.concat(*parts, axis=len(before) + 1 + len(runs)) if parts[1:] else parts[0]
        filters = (group, *(run.phases for run in runs), per_group)
        shape = (*before, *filters, *after)
        if not all(run.lags for run in runs):
            return g.broadcast_to(g.reshape(bias, (*bias.type.shape, *[1] * len(after))), shape)
        repeated = g.reshape(g.broadcast_to(bias, filters), [dims.product(filters)])
        plain = list(map(_Axis.window_of, axes, runs))
        y = convolve(g, x, _filters(g, w, runs, group), repeated, plain, group)
        return g.reshape(y if in_planes else to_channels_last(g, y), shape)

    y = _interleaved(g, results([]), rank, in_planes)
    y = take(g, y, {number: axis.cut for number, axis in enumerate(axes, start=1 + in_planes)})
    return y if in_planes else to_channels_first(g, y)


def _runs(window: Window) -> list[_Run]:
    met: defaultdict[int, list[int]] = defaultdict(list)
    for tap in reversed(range(window.kernel)):
        met[tap * window.dilation % window.stride].append(tap)
    runs: list[_Run] = []
    covered = 0
    for phase, taps in sorted(met.items()):
        if phase > covered:
            runs.append(_Run(phase - covered, [], []))
        lags, covered = [tap * window.dilation // window.stride for tap in taps], phase + 1
        if not runs or runs[-1].lags != lags:
            runs.append(_Run(0, lags, []))
        runs[-1].phases += 1
        runs[-1].taps += taps
    return runs + [_Run(window.stride - covered, [], [])] * (covered < window.stride)


def _filters(g: GuardedBuilder, w: Value, runs: Sequence[_Run], group: int) -> Value:
    """From `[C, M/group, *kernels]` to `[group * phases * M/group, C/group, *taps]`."""
    channels, per_group = w.type.shape[:2]
    split: list[int] = []
    for axis, run in enumerate(runs, start=2):
        w = g.gather(w, g.constant("taps", np.array(run.taps, np.int64)), batch_dims=axis)
        split += [run.phases, len(run.lags)]
    w = g.reshape(w, (group, channels // group, per_group, *split))
    w = g.transpose(w, shuffle=(0, *range(3, w.type.rank, 2), 2, 1, *range(4, w.type.rank, 2)))
    filters = group * dims.product(split[::2]) * per_group
    return g.reshape(w, (filters, channels // group, *split[1::2]))


def _interleaved(g: GuardedBuilder, y: Value, rank: int, in_planes: bool) -> Value:
    """Spread the phases over the image, whose channels come first if it is in planes."""
    group, first_position = (1, rank + 3) if in_planes else (rank + 1, 1)
    pairs = [(first_position + axis, group + 1 + axis) for axis in range(rank)]
    channels = (group, group + rank + 1)
    pairs = [channels, *pairs] if in_planes else [*pairs, channels]
    sizes = [y.type.shape[outer] * y.type.shape[inner] for outer, inner in pairs]
    return g.reshape(g.transpose(y, shuffle=(0, *chain(*pairs))), (y.type.shape[0], *sizes))

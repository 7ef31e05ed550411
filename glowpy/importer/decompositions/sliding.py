"""Sliding windows, as the attributes of convolutions and pools describe them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.images import blend, to_channels_first, to_channels_last
from glowpy.importer.decompositions.positions import positions
from glowpy.ir.value import Value
from glowpy.ir.windows import Window
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim

AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def declared_windows(
    rank: int,
    kernels: tuple[int, ...],
    strides: tuple[int, ...],
    pads: tuple[int, ...],
    dilations: tuple[int, ...] = (),
    auto_pad: str = "NOTSET",
) -> list[Window]:
    """One for each spatial axis, with no padding yet if `auto_pad` decides it."""
    ones = (1,) * rank
    strides, dilations, pads = strides or ones, dilations or ones, pads or (0, 0) * rank
    if not rank == len(kernels) == len(strides) == len(dilations) == len(pads) / 2:
        raise GlowError(f"kernel_shape, strides, dilations and pads must describe {rank} axes")
    if min(*kernels, *strides, *dilations) < 1 or min(pads) < 0:
        raise GlowError("kernel_shape, strides and dilations must be positive, and no pad negative")
    if auto_pad != "NOTSET":
        pads = (0, 0) * rank
    return list(map(Window, kernels, strides, pads[:rank], pads[rank:], dilations))


def check_pads_agree(
    g: GuardedBuilder, windows: Sequence[Window], pads: tuple[int, ...], auto_pad: str
) -> None:
    """Runtimes differ on which of the two a convolution follows, so they must say the same."""
    if auto_pad == "NOTSET" or not any(pads):
        return
    implied = [*(w.pad_before for w in windows), *(w.pad_after for w in windows)]
    for pad, wanted in zip(pads, implied, strict=True):
        g.require(Condition(pad, "==", wanted), f"pads contradicts auto_pad={auto_pad}")


def with_total_padding(window: Window, total: Dim, auto_pad: str) -> Window:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return replace(window, pad_before=before, pad_after=total - before)


def auto_padded(window: Window, size: Dim, auto_pad: str) -> Window:
    if not auto_pad.startswith("SAME"):
        return window
    total = _padding_for(dims.ceil_div(size, window.stride), window, size)
    return with_total_padding(window, total, auto_pad)


def rounded_up(window: Window, size: Dim) -> Window:
    """More padding at the end, for a last window that overhangs but starts before the padding."""
    reach = size + window.pad_before
    overhanging = replace(window, pad_after=window.pad_after + window.stride - 1).positions(size)
    count = dims.minimum(overhanging, dims.ceil_div(reach, window.stride))
    after = dims.maximum(_padding_for(count, window, reach), window.pad_after)
    return replace(window, pad_after=after)


def _padding_for(count: Dim, window: Window, size: Dim) -> Dim:
    return dims.maximum((count - 1) * window.stride + window.span - size, 0)


def position_count(g: GuardedBuilder, window: Window, size: Dim) -> Dim:
    padded = size + window.pad_before + window.pad_after
    g.require(Condition(window.span, "<=", padded), "the window is larger than the padded image")
    return window.positions(size)


def window_taps(g: GuardedBuilder, window: Window, size: Dim) -> Term:
    """`[positions, kernel]`: the index that each tap reads, which may be in the padding."""
    places = Term(g, positions(g, position_count(g, window, size), axes_after=1))
    starts = places * window.stride - window.pad_before
    return starts + Term(g, positions(g, window.kernel)) * window.dilation


def window_sums(g: GuardedBuilder, x: Value, axis: int, window: Window) -> Value:
    size = x.type.shape[axis]
    taps = window_taps(g, window, size)
    return blend(g, x, axis, taps, taps.is_within(0, size - 1))


def plane_members(windows: Sequence[Window]) -> dict[str, Any]:
    """Those of a two-dimensional instruction that describe its windows."""
    down, across = [Window(1), *windows][-2:]
    return {
        "kernels": (down.kernel, across.kernel),
        "strides": (down.stride, across.stride),
        "pads": (down.pad_before, across.pad_before, down.pad_after, across.pad_after),
    }


def on_planes(
    g: GuardedBuilder,
    method: Callable[..., Value],
    windows: Sequence[Window],
    *images: Value,
    **members: Any,
) -> Value:
    """Build a two-dimensional instruction. A sequence is treated as an image of height 1."""
    members |= plane_members(windows)
    if len(windows) == 2:
        return method(*images, layout="NCHW", **members)
    # With the reshapes inside the transposes, those of neighbouring layers meet and cancel.
    lines = (to_channels_last(g, image) for image in images)
    planes = (g.reshape(line, (line.type.shape[0], 1, *line.type.shape[1:])) for line in lines)
    result = method(*planes, layout="NHWC", **members)
    batch, _, *rest = result.type.shape
    return to_channels_first(g, g.reshape(result, (batch, *rest)))


def kernels_of(
    g: GuardedBuilder, x: Value, w: Value, kernel_shape: tuple[int, ...]
) -> tuple[int, ...]:
    if w.type.rank != x.type.rank:
        raise GlowError(f"the weights {w.type} and the input {x.type} must have one rank")
    kernels = tuple(g.env.fix(size) for size in w.type.shape[2:])
    if kernel_shape not in ((), kernels):
        raise GlowError(f"kernel_shape is {list(kernel_shape)}, but the weights are {w.type}")
    return kernels

"""What every sliding-window instruction demands of its members."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.ir.checker import Checker
from glowpy.ir.generated.enums import ConvolutionLayout
from glowpy.ir.windows import Window, spatial_rank, windows
from glowpy.types.dims import Dim, Shape


def check_planar(check: Checker, layout: ConvolutionLayout) -> None:
    check.that(spatial_rank(layout) == 2, "the layout must be NHWC or NCHW")


def checked_windows(
    check: Checker,
    rank: int,
    kernels: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[Dim],
    dilation: Sequence[int] | None = None,
) -> list[Window]:
    dilation = (1,) * rank if dilation is None else dilation
    for name, member in (("Kernels", kernels), ("Strides", strides), ("Dilation", dilation)):
        check.length(name, member, rank)
        check.that(all(0 < n < 2**31 for n in member), f"{name} must be from 1 to 2^31 - 1")
    check.length("Pads", pads, 2 * rank)
    for pad in pads:
        check.at_most(0, pad, "Pads must not be negative")
    return windows(kernels, strides, pads, dilation)


def window_positions(
    check: Checker,
    image: Sequence[Dim],
    kernels: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[Dim],
    dilation: Sequence[int] | None = None,
) -> Shape:
    """The result's spatial sizes, given the input's."""
    axes = checked_windows(check, len(image), kernels, strides, pads, dilation)
    positions = []
    for size, window in zip(image, axes, strict=True):
        padded = size + window.pad_before + window.pad_after
        check.at_most(window.span, padded, "the window is larger than the padded image")
        positions.append(window.positions(size))
    return tuple(positions)

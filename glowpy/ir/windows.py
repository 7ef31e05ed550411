"""The geometry that convolutions and pools share: layouts and sliding windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from glowpy.ir.generated.enums import ConvolutionLayout
from glowpy.types.dims import Dim

T = TypeVar("T")


@dataclass(frozen=True)
class Window:
    """How a kernel slides along one spatial axis."""

    kernel: int
    stride: int = 1
    pad_before: Dim = 0
    pad_after: Dim = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def positions(self, size: Dim) -> Dim:
        return (size + self.pad_before + self.pad_after - self.span) // self.stride + 1

    def extent(self, positions: Dim) -> Dim:
        """The least size that has this many positions."""
        return (positions - 1) * self.stride + self.span - self.pad_before - self.pad_after


def windows(
    kernels: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[Dim],
    dilation: Sequence[int] = (),
) -> list[Window]:
    """One window per spatial axis. Two axes list both starts first; three go axis by axis."""
    before, after = (pads[:2], pads[2:]) if len(kernels) == 2 else (pads[::2], pads[1::2])
    axes = zip(kernels, strides, before, after, dilation or [1] * len(kernels), strict=True)
    return [Window(*axis) for axis in axes]


def spatial_rank(layout: ConvolutionLayout) -> int:
    return len(layout.name) - 2


def is_channels_first(layout: ConvolutionLayout) -> bool:
    return layout.name[1] == "C"


def channels_last(axes: Sequence[T], layout: ConvolutionLayout) -> tuple[T, ...]:
    """Per-axis items of a tensor in `layout`, reordered so that the channels come last."""
    return (axes[0], *axes[2:], axes[1]) if is_channels_first(layout) else tuple(axes)


def in_layout(axes: Sequence[T], layout: ConvolutionLayout) -> tuple[T, ...]:
    """The inverse of `channels_last`."""
    return (axes[0], axes[-1], *axes[1:-1]) if is_channels_first(layout) else tuple(axes)

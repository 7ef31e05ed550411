"""Sliding windows as kernels see them: on three spatial axes, with the channels last."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from glowpy.ir.windows import Window, windows
from glowpy.types.dims import Shape


def as_volume(shape: Shape) -> Shape:
    """An image is a volume of depth 1."""
    return shape if len(shape) == 5 else (shape[0], 1, *shape[1:])


def volume_windows(op: Any) -> Iterator[dict[str, Any]]:
    """The window's members for the three axes of a volume. The pads are the leading ones."""
    dilation = op.members.get("dilation", ())
    axes = [Window(1), *windows(op.kernels, op.strides, op.pads, dilation)][-3:]
    yield {
        "kernels": [window.kernel for window in axes],
        "strides": [window.stride for window in axes],
        "pads": [window.pad_before for window in axes],
        "dilation": [window.dilation for window in axes],
    }

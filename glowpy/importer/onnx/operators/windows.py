"""Convolutions, plain and transposed."""

from __future__ import annotations

from typing import Annotated

from glowpy.errors import GlowError
from glowpy.importer.decompositions.checks import with_known_size
from glowpy.importer.decompositions.convolving import convolve
from glowpy.importer.decompositions.images import spatial_rank
from glowpy.importer.decompositions.phases import convolve_by_phase
from glowpy.importer.decompositions.sliding import (
    AUTO_PADS,
    auto_padded,
    check_pads_agree,
    declared_windows,
    kernels_of,
    with_total_padding,
)
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Ints, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition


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
    check_pads_agree(g, windows, pads, auto_pad)
    x = with_known_size(g, x, 1, w.type.shape[1] * group)
    return convolve(g, x, w, b, windows, group)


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
    check_pads_agree(g, windows, pads, auto_pad)
    x = with_known_size(g, x, 1, w.type.shape[0])
    return convolve_by_phase(g, x, w, b, windows, group, extents)

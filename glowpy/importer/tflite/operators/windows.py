"""Convolutions and pools. Images and filters have their channels last."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import (
    require_shape,
    shape_of_rank,
)
from glowpy.importer.decompositions.convolving import convolve
from glowpy.importer.decompositions.images import to_channels_first, to_channels_last
from glowpy.importer.decompositions.moving import moved_axis
from glowpy.importer.decompositions.phases import convolve_by_phase
from glowpy.importer.decompositions.sliding import auto_padded, declared_windows, plane_members
from glowpy.importer.staging.forms import Dims, Ints
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.operators.activation import ACTIVATIONS, activated
from glowpy.importer.tflite.registry import imports, imports_table
from glowpy.ir.value import Value
from glowpy.ir.windows import Window
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

_PADDINGS = {"SAME": "SAME_UPPER", "VALID": "VALID"}


def _windows(
    sizes: Sequence[Dim], kernels: Sequence[int], strides: Ints, padding: str, dilations: Ints = ()
) -> list[Window]:
    declared = declared_windows(len(sizes), tuple(kernels), strides, (), dilations)
    return [auto_padded(*axis, _PADDINGS[padding]) for axis in zip(declared, sizes, strict=True)]


def _fixed_shape(g: TfliteBuilder, filters: Value, rank: int) -> list[int]:
    shape = list(map(g.env.fix, shape_of_rank(filters, rank)))
    if 0 in shape:
        raise GlowError(f"the filters {filters.type} are empty")
    return shape


def _channels(g: TfliteBuilder, x: Value, rank: int) -> tuple[Value, int]:
    """The image again, with its count of channels compiled in."""
    *others, channels = shape_of_rank(x, rank)
    count = g.env.fix(channels)
    return g.reshape(x, (*others, count)), count


@imports_table({"CONV_2D": False, "DEPTHWISE_CONV_2D": True}, has_weights=True)
def _convolution(
    is_depthwise: bool,
    g: TfliteBuilder,
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    padding: Annotated[str, _PADDINGS],
    strides: Ints,
    dilations: Ints,
    activation: Annotated[str, ACTIVATIONS],
) -> Value:
    """Filters are `[outputs, *kernels, inputs]`, and depthwise ones `[1, *kernels, outputs]`."""
    if is_depthwise:
        require_shape(g, w, (1, *shape_of_rank(w, 4)[1:]))
        w = g.transpose(w, shuffle=(3, 1, 2, 0))
    (x, channels), (_, *kernels, depth) = _channels(g, x, 4), _fixed_shape(g, w, 4)
    members = plane_members(_windows(x.shape[1:3], kernels, strides, padding, dilations))
    w = g.cast(w, x.type.kind)
    y = g.convolution(x, w, g.bias(b, w), group=channels // depth, dilation=dilations, **members)
    return activated(g, y, activation)


@imports("CONV_3D")
def convolution_3d(
    g: TfliteBuilder,
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    padding: Annotated[str, _PADDINGS],
    strides: Ints,
    dilations: Ints,
    activation: Annotated[str, ACTIVATIONS],
) -> Value:
    """The filters are `[*kernels, inputs, outputs]`."""
    sizes, kernels = shape_of_rank(x, 5)[1:4], _fixed_shape(g, w, 5)[:3]
    windows = _windows(sizes, kernels, strides, padding, dilations)
    w = g.transpose(w, shuffle=(4, 3, 0, 1, 2))
    y = convolve(g, to_channels_first(g, x), w, b, windows, group=1)
    return activated(g, to_channels_last(g, y), activation)


def _transposed(
    g: TfliteBuilder, x: Value, w: Value, b: Value, extents: Sequence[Dim], windows: list[Window]
) -> Value:
    """The gradient of a convolution with these windows. Filters are `[outputs, ..., inputs]`."""
    for window, extent, size in zip(windows, extents, x.shape[1:], strict=False):
        problem = f"no convolution of the sizes {list(extents)} gives {x.type}"
        g.require(Condition(window.positions(extent), "==", size), problem)
    w = g.transpose(w, shuffle=(w.ndim - 1, *range(w.ndim - 1)))
    y = convolve_by_phase(g, to_channels_first(g, x), w, b, windows, 1, extents)
    return to_channels_last(g, y)


def _extents(x: Value, shape: Dims, rank: int) -> Dims:
    if len(shape) != len(shape_of_rank(x, rank)):
        raise GlowError(f"the output's shape needs {rank} entries, but has {len(shape)}")
    return shape[1:-1]


@imports("TRANSPOSE_CONV")
def transposed_convolution(
    g: TfliteBuilder,
    shape: Dims,
    w: Value,
    x: Value,
    b: Value | None = None,
    *,
    padding: Annotated[str, _PADDINGS],
    strides: Ints,
    activation: Annotated[str, ACTIVATIONS],
) -> Value:
    extents = _extents(x, shape, 4)
    windows = _windows(extents, _fixed_shape(g, w, 4)[1:3], strides, padding)
    return activated(g, _transposed(g, x, w, g.bias(b, w, (2, 1)), extents, windows), activation)


@imports("CONV_3D_TRANSPOSE")
def transposed_convolution_3d(
    g: TfliteBuilder,
    shape: Dims,
    w: Value,
    x: Value,
    b: Value | None = None,
    *,
    padding: Annotated[str, _PADDINGS],
    strides: Ints,
    dilations: Ints,
    activation: Annotated[str, ACTIVATIONS],
) -> Value:
    """The filters are `[*kernels, outputs, inputs]`."""
    extents = _extents(x, shape, 5)
    windows = _windows(extents, _fixed_shape(g, w, 5)[:3], strides, padding, dilations)
    w = moved_axis(g, w, 3, 0)
    return activated(g, _transposed(g, x, w, g.bias(b, w, (2, 1)), extents, windows), activation)


@imports("custom.Convolution2DTransposeBias")
def mediapipe_transposed_convolution(
    g: TfliteBuilder,
    x: Value,
    w: Value,
    b: Value,
    *,
    padding: Annotated[str, _PADDINGS],
    strides: Ints,
) -> Value:
    """Its output's shape follows from its input's."""
    sizes, kernels = shape_of_rank(x, 4)[1:3], _fixed_shape(g, w, 4)[1:3]
    extents = [
        size * stride if padding == "SAME" else Window(kernel, stride).extent(size)
        for size, kernel, stride in zip(sizes, kernels, strides, strict=True)
    ]
    windows = _windows(extents, kernels, strides, padding)
    return _transposed(g, x, w, b, extents, windows)


def _average(g: TfliteBuilder, x: Value, **members: Any) -> Value:
    """Quantized values are averaged as they are, because ties are common and round away from 0."""
    quantization = g.input_tensor(0).quantization
    if quantization is None or not quantization.equals(g.output_tensor.quantization):
        return g.avg_pool(x, count_include_pads=False, **members)
    stored = g.tensor(g.node.inputs[0])
    mean = Term(
        g, g.avg_pool(g.cast(stored, ElemKind.FLOAT32), count_include_pads=False, **members)
    )
    # Any mean that is no tie is at least twice this far from one.
    nudge = 0.25 / math.prod(members["kernels"])
    rounded = (mean + mean.apply(g.element_sign) * nudge).apply(g.element_round)
    return g.dequantized(rounded.cast(stored.type.kind).value, quantization)


def _root_mean_square(g: TfliteBuilder, x: Value, **members: Any) -> Value:
    return g.sqrt(g.avg_pool(g.element_mul(x, x), count_include_pads=False, **members))


@imports_table(
    {
        "MAX_POOL_2D": TfliteBuilder.max_pool,
        "AVERAGE_POOL_2D": _average,
        "L2_POOL_2D": _root_mean_square,
    }
)
def _pool(
    pool: Callable[..., Value],
    g: TfliteBuilder,
    x: Value,
    *,
    padding: Annotated[str, _PADDINGS],
    strides: Ints,
    kernels: Ints,
    activation: Annotated[str, ACTIVATIONS],
) -> Value:
    windows = _windows(shape_of_rank(x, 4)[1:3], kernels, strides, padding)
    return activated(g, pool(g, x, **plane_members(windows)), activation)

"""Pools."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import sum_over
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.images import (
    spatial_rank,
)
from glowpy.importer.decompositions.pooling import indexed_maxima, window_maxima, window_means
from glowpy.importer.decompositions.precision import as_float
from glowpy.importer.decompositions.sliding import (
    AUTO_PADS,
    auto_padded,
    declared_windows,
    rounded_up,
    window_sums,
)
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.reduction import reduce_max, reduce_mean
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.ir.value import Value
from glowpy.ir.windows import Window
from glowpy.types.conditions import Condition


@imports("MaxPool")
def max_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: Annotated[str, AUTO_PADS] = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: bool = False,
    strides: Ints = (),
    outputs: int,
) -> list[Value]:
    windows = _windows(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    if outputs == 1:
        return [window_maxima(g, x, windows)]
    return indexed_maxima(g, x, windows, is_column_major=storage_order)


@imports("MaxUnpool", since=9)
def max_unpool(
    g: OnnxBuilder,
    x: Value,
    indices: Value,
    output_shape: Dims | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    windows = declared_windows(spatial_rank(x), kernel_shape, strides, pads)
    if output_shape is None:
        output_shape = (*x.type.shape[:2], *map(Window.extent, windows, x.type.shape[2:]))
    if len(output_shape) != x.type.rank:
        raise GlowError(f"output_shape needs {x.type.rank} entries, but has {len(output_shape)}")
    for size in output_shape:
        g.require(Condition(0, "<=", size), "the output would have a negative size")
    count, total = x.type.size, x.type.with_shape(output_shape).size
    zeros = g.splat(x.type.with_shape([total]), value=0)
    filled = g.scatter_data(zeros, g.reshape(indices, (count, 1)), g.reshape(x, [count]))
    return g.reshape(filled, output_shape)


@imports("AveragePool")
def average_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: Annotated[str, AUTO_PADS] = "NOTSET",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    declared = _windows(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode=False)
    windows = _windows(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    if count_include_pad and windows != declared and set(dilations) - {1}:
        problem = "ONNX's tests and ONNX Runtime disagree on the divisor of a dilated window"
        raise GlowError(f"{problem} that overhangs", hint="set count_include_pad or ceil_mode to 0")
    return window_means(g, x, windows, declared, count_include_pad)


@imports("LpPool")
def lp_pool(
    g: OnnxBuilder,
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: Annotated[str, AUTO_PADS] = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    p: int = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    windows = _windows(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)

    def sum_windows(powers: Value) -> Value:
        for axis, window in enumerate(windows, start=2):
            powers = window_sums(g, powers, axis, window)
        return powers

    return _norms(g, x, p, sum_windows)


@imports("GlobalAveragePool")
def global_average_pool(g: OnnxBuilder, x: Value) -> Value:
    return reduce_mean(g, x, tuple(range(2, x.type.rank)), noop_with_empty_axes=True)


@imports("GlobalMaxPool")
def global_max_pool(g: OnnxBuilder, x: Value) -> Value:
    return reduce_max(g, x, tuple(range(2, x.type.rank)), noop_with_empty_axes=True)


@imports("GlobalLpPool")
def global_lp_pool(g: OnnxBuilder, x: Value, *, p: int = 2) -> Value:
    return _norms(g, x, p, lambda powers: sum_over(g, powers, list(range(2, x.type.rank))))


def _norms(g: OnnxBuilder, x: Value, p: int, total: Callable[[Value], Value]) -> Value:
    """The p-norms of the groups of elements that `total` sums."""
    if p < 1:
        raise GlowError(f"p must be at least 1, but is {p}")
    powers = abs(Term(g, as_float(g, x))) ** p
    return (powers.apply(total) ** (1 / p)).cast(x.type.kind).value


def _windows(
    x: Value,
    kernels: Ints,
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    auto_pad: str,
    ceil_mode: bool,
) -> list[Window]:
    declared = declared_windows(spatial_rank(x), kernels, strides, pads, dilations, auto_pad)
    sizes = x.type.shape[2:]
    windows = [auto_padded(*axis, auto_pad) for axis in zip(declared, sizes, strict=True)]
    return list(map(rounded_up, windows, sizes)) if ceil_mode else windows

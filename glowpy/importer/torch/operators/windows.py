"""Convolutions and pools."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import mean_over, widened
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.convolving import convolve
from glowpy.importer.decompositions.images import blend
from glowpy.importer.decompositions.phases import convolve_by_phase
from glowpy.importer.decompositions.pooling import indexed_maxima, window_maxima, window_means
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.sliding import kernels_of, rounded_up, window_sums
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.ir.windows import Window
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape

T = TypeVar("T")
Ints = Sequence[int]


def _windows(rank: int, kernels: Ints, strides: Ints, pads: Shape, dilations: Ints) -> list[Window]:
    """One number stands for every axis."""

    def each(numbers: Sequence[T]) -> Sequence[T]:
        return [*numbers] * (rank // len(numbers))

    return list(map(Window, each(kernels), each(strides), each(pads), each(pads), each(dilations)))


@imports("convolution")
def convolution(
    g: AtenBuilder,
    x: Value,
    weights: Value,
    bias: Value | None,
    strides: Ints,
    pads: Shape,
    dilations: Ints,
    is_transposed: bool,
    output_pads: Shape,
    groups: int,
) -> Value:
    windows = _windows(x.ndim - 2, kernels_of(g, x, weights, ()), strides, pads, dilations)
    if is_transposed:
        return convolve_by_phase(g, x, weights, bias, windows, groups, g.result.shape[2:])
    return convolve(g, x, weights, bias, windows, groups)


def _batched(g: AtenBuilder, x: Value, rank: int) -> Value:
    """A pool may be given one image without a batch axis."""
    return x if x.ndim == rank + 2 else g.reshape(x, (1, *x.shape))


def _max_pool(
    rank: int,
    g: AtenBuilder,
    x: Value,
    kernels: Ints,
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    ceil_mode: bool,
) -> list[Value]:
    x, windows = (
        _batched(g, x, rank),
        _windows(rank, kernels, strides or kernels, tuple(pads), dilations),
    )
    windows = list(map(rounded_up, windows, x.shape[2:])) if ceil_mode else windows
    if not g.is_used(1):
        return [g.reshape(window_maxima(g, x, windows), g.result.shape)]
    maxima, places = indexed_maxima(g, x, windows)
    in_plane = g.remainder(places, dims.product(x.shape[2:]))
    return [g.reshape(y, g.result.shape) for y in (maxima, in_plane)]


def _average_pool(
    rank: int,
    g: AtenBuilder,
    x: Value,
    kernels: Ints,
    strides: Ints,
    pads: Ints,
    ceil_mode: bool,
    counts_pads: bool,
    divisor: int | None,
) -> Value:
    x, declared = (
        _batched(g, x, rank),
        _windows(rank, kernels, strides or kernels, tuple(pads), [1]),
    )
    windows = list(map(rounded_up, declared, x.shape[2:])) if ceil_mode else declared
    if not x.type.kind.is_float:
        raise GlowError(f"it is not supported on {x.type.kind}")
    if divisor is None:
        return g.reshape(window_means(g, x, windows, declared, counts_pads), g.result.shape)
    for axis, window in enumerate(windows, start=2):
        x = window_sums(g, x, axis, window)
    return g.reshape(g.divide(x, divisor), g.result.shape)


def _adaptive_taps(g: AtenBuilder, old: Dim, new: Dim) -> tuple[Term, Term]:
    """`[new, taps]`: the places that each window may read, and whether it does."""
    cells = Term(g, positions(g, new, axes_after=1))
    starts, ends = cells * old / new, ((cells + 1) * old + (new - 1)) / new
    taps = starts + Term(g, positions(g, dims.ceil_div(old, new) + dims.minimum(old % new, 1)))
    return taps.where(taps < ends, starts), taps < ends


@imports("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def adaptive_average_pool(g: AtenBuilder, x: Value, sizes: Shape) -> Value:
    y = widened(g, x)
    for axis, new in enumerate(sizes, start=x.ndim - len(sizes)):
        if new == 1:
            y = mean_over(g, y, [axis])
        elif new != y.shape[axis]:
            taps, is_read = _adaptive_taps(g, y.shape[axis], new)
            weights = is_read.cast(y.type.kind)
            y = blend(g, y, axis, taps, weights / weights.sum(1))
    return y


@imports("adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_max_pool(g: AtenBuilder, x: Value, sizes: Shape) -> list[Value]:
    for axis, new in enumerate(sizes, start=x.ndim - len(sizes)):
        windows = g.gather(x, _adaptive_taps(g, x.shape[axis], new)[0].value, batch_dims=axis)
        x = g.batched_reduce_max(windows, axes=[axis + 1])
    return [x]


for _rank in (2, 3):
    imports(f"max_pool{_rank}d_with_indices")(partial(_max_pool, _rank))
    imports(f"avg_pool{_rank}d")(partial(_average_pool, _rank))

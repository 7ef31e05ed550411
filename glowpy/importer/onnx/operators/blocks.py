"""Operators that move blocks of pixels into the channels, or out of them."""

from __future__ import annotations

import math
from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.images import blend
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.reshaping import rearranged
from glowpy.importer.decompositions.sliding import declared_windows, position_count
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.ir.value import Value
from glowpy.ir.windows import Window
from glowpy.types import dims
from glowpy.types.dims import Dim

# The axes, by initial: y and x count blocks, and i and j count the rows and columns within one.
_IN_SPACE = "ncyixj"
_IN_DEPTH = {"DCR": "nijcyx", "CRD": "ncijyx"}
_LONG_RUN = 8


@imports("DepthToSpace")
def depth_to_space(
    g: OnnxBuilder, x: Value, *, blocksize: int, mode: Annotated[str, _IN_DEPTH] = "DCR"
) -> Value:
    _check_blocks(x, blocksize)
    batch, depth, height, width = x.type.shape
    channels = depth // blocksize**2
    sizes = (batch, channels, height, blocksize, width, blocksize)
    moved = rearranged(g, x, dict(zip(_IN_SPACE, sizes, strict=True)), _IN_DEPTH[mode], _IN_SPACE)
    return g.reshape(moved, (batch, channels, height * blocksize, width * blocksize))


@imports("SpaceToDepth")
def space_to_depth(
    g: OnnxBuilder, x: Value, *, blocksize: int, mode: Annotated[str, _IN_DEPTH] = "DCR"
) -> Value:
    _check_blocks(x, blocksize)
    batch, channels, height, width = x.type.shape
    rows, columns = height // blocksize, width // blocksize
    sizes = (batch, channels, rows, blocksize, columns, blocksize)
    moved = rearranged(g, x, dict(zip(_IN_SPACE, sizes, strict=True)), _IN_SPACE, _IN_DEPTH[mode])
    return g.reshape(moved, (batch, channels * blocksize**2, rows, columns))


def _check_blocks(x: Value, blocksize: int) -> None:
    if x.type.rank != 4 or blocksize < 1:
        raise GlowError(f"it needs rank 4 and a positive blocksize, not {x.type} and {blocksize}")


@imports("Col2Im", since=18)
def col_to_im(
    g: OnnxBuilder,
    x: Value,
    image_shape: Dims,
    block_shape: Ints,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """Along one axis after another, each pixel sums the taps that fall on it."""
    rank = len(image_shape)
    if x.type.rank != 3 or rank == 0:
        raise GlowError(f"it needs rank 3 and an image with axes, not {x.type} and {rank} axes")
    windows = declared_windows(rank, block_shape, strides, pads, dilations)
    counts = [position_count(g, *axis) for axis in zip(windows, image_shape, strict=True)]
    planes = x.type.shape[0], x.type.shape[1] // dims.product(block_shape)
    x = g.reshape(x, (*planes, *block_shape, *counts))
    for axis, (window, size) in enumerate(zip(windows, image_shape, strict=True)):
        # The taps of the later axes lie between this axis's taps and its blocks.
        done, later, count = (*planes, *image_shape[:axis]), block_shape[axis + 1 :], counts[axis]
        if (
            not later
            and window.dilation == 1
            and math.gcd(window.kernel, window.stride) >= _LONG_RUN
        ):
            return _overlap_added(g, g.reshape(x, (*done, window.kernel, count)), window, size)
        between = dims.product(later)
        lines = g.reshape(x, (*done, window.kernel * between * count, *counts[axis + 1 :]))
        taps, blocks, is_hit = _covering(g, window, size, count)
        indices = (taps * between + Term(g, positions(g, between, axes_after=1))) * count + blocks
        shape = indices.value.type.shape
        weights, table = Term(g, g.broadcast_to(is_hit.value, shape)), (size * between, shape[-1])
        x = blend(g, lines, len(done), indices.reshape(*table), weights.reshape(*table))
    return x


def _overlap_added(g: OnnxBuilder, x: Value, window: Window, size: Dim) -> Value:
    """Sums `[..., kernel, blocks]` in whole runs of pixels, which keeps the table of taps short."""
    (*lines, _, count), run = x.type.shape, math.gcd(window.kernel, window.stride)
    coarse, axis = Window(window.kernel // run, window.stride // run), len(lines)
    runs = dims.ceil_div(window.pad_before + size, run)
    by_block = g.transpose(x, shuffle=(*range(axis), axis + 1, axis))
    taps, blocks, is_hit = _covering(g, coarse, runs, count)
    table = runs, is_hit.value.type.shape[-1]
    indices, weights = (blocks * coarse.kernel + taps).reshape(*table), is_hit.reshape(*table)
    y = blend(g, g.reshape(by_block, (*lines, count * coarse.kernel, run)), axis, indices, weights)
    return take(g, g.reshape(y, (*lines, runs * run)), {axis: (window.pad_before, size, 1)})


def _covering(g: OnnxBuilder, window: Window, size: Dim, count: Dim) -> tuple[Term, Term, Term]:
    """`[size, 1, candidates]`: the taps and blocks that may fall on each pixel, and which do."""
    pixels = Term(g, positions(g, size, axes_after=2)) + window.pad_before
    overlap = dims.ceil_div(window.span, window.stride)
    if dims.provably_at_most(window.kernel, overlap):
        reach = Term(g, positions(g, window.kernel)) * window.dilation
    else:
        reach = pixels % window.stride + Term(g, positions(g, overlap)) * window.stride
    starts = pixels - reach
    is_block = (starts % window.stride <= 0) & starts.is_within(0, (count - 1) * window.stride)
    is_tap = (reach % window.dilation <= 0) & (reach < window.span)
    return reach / window.dilation, starts / window.stride, is_block & is_tap

"""Operators that move blocks of pixels into the channels, or out of them."""

from __future__ import annotations

from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.images import blend
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.reshaping import rearranged
from glowpy.importer.decompositions.sliding import declared_windows, position_count
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.ir.value import Value
from glowpy.types import dims

# The axes, by initial: y and x count blocks, and i and j count the rows and columns within one.
_IN_SPACE = "ncyixj"
_IN_DEPTH = {"DCR": "nijcyx", "CRD": "ncijyx"}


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
    paired = (axis for tap in range(2, 2 + rank) for axis in (tap, tap + rank))
    merged = (kernel * count for kernel, count in zip(block_shape, counts, strict=True))
    x = g.reshape(g.transpose(x, shuffle=(0, 1, *paired)), (*planes, *merged))
    for axis, (window, size, count) in enumerate(zip(windows, image_shape, counts, strict=True), 2):
        taps = Term(g, positions(g, window.kernel))
        pixels = Term(g, positions(g, size, axes_after=1))
        starts = pixels + window.pad_before - taps * window.dilation
        is_block = (starts % window.stride <= 0) & starts.is_within(0, (count - 1) * window.stride)
        x = blend(g, x, axis, taps * count + starts / window.stride, is_block)
    return x

"""What integer and bfloat16 layers share: their operands, as words for a dot product."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from glowpy.compiler.constants import derived
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.dims import Dim, Shape
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.layout.dots import Dot, sum_kind, terms_per_word
from glowpy_backends.cpu.layout.tiles import choose_tile, pack
from glowpy_backends.cpu.passes.matmul import (
    extended,
    may_skip_zeros,
    padded,
    plain_epilogue,
    prefers_padded_copy,
)
from glowpy_backends.cpu.schedules.convolution import MOST_TAPS
from glowpy_backends.cpu.target import Target

Offset = int | Value
"""A zero point: a constant, or a scalar that is computed at run time."""


@dataclass(frozen=True)
class Layer:
    """A convolution with a constant filter `[M,kh,kw,C/group]`, or a matmul seen as one."""

    src: Value
    name: str
    filter: Array
    result: Shape
    strides: tuple[int, ...] = (1, 1)
    pads: tuple[Dim, ...] = (0, 0, 0, 0)
    dilation: tuple[int, ...] = (1, 1)
    group: int = 1
    is_sparse: bool = False

    @property
    def kernels(self) -> tuple[int, ...]:
        return tuple(self.filter.shape[1:3])

    @property
    def is_dense_3x3(self) -> bool:
        return (
            self.kernels == (3, 3) and self.group == 1 and self.strides == self.dilation == (1, 1)
        )

    @property
    def is_depthwise(self) -> bool:
        return self.filter.shape[-1] == 1 and self.group > 1


def layer_of(g: Builder, op: Instruction) -> Layer | None:
    (src, weights, *_), result = op.reads, op.writes[0].type
    if (data := constant_data(weights)) is None or data.size == 0 or result.size == 0:
        return None
    if data.ndim == 2:
        pixels = g.reshape(src, (src.type.shape[0], 1, 1, len(data)))
        return Layer(pixels, weights.name, data.T[:, None, None], result.shape)
    if math.prod(data.shape[1:3]) > MOST_TAPS:
        return None
    window = {name: op.members[name] for name in ("strides", "pads", "dilation", "group")}
    return Layer(src, weights.name, data, result.shape, **window)


def convolved(
    target: Target,
    g: Builder,
    dot: Dot,
    layer: Layer,
    filter: Array,
    recipe: tuple[object, ...],
    padding: Offset = 0,
    guarded: bool = False,
) -> Value:
    """`filter` is what `recipe` makes of the layer's own."""
    width = choose_tile(target, len(filter) // layer.group).width
    spare, depth = _spare_columns(dot, layer), filter.shape[-1]
    packed = derived(
        layer.filter,
        (*recipe, layer.group, width, spare),
        lambda: packed_words(narrowest(in_words(dot, layer, filter)), layer.group, width),
    )
    src, kernels, pads = layer.src, layer.kernels, layer.pads
    needs_copy = padding or prefers_padded_copy(depth, layer.group, kernels, layer.dilation)
    if spare is None:
        src = _with_whole_words(g, dot, layer)
    else:
        kernels, pads = (kernels[0], kernels[1] + spare), (*pads[:3], pads[3] + spare)
        needs_copy = True
    if set(pads) != {0} and needs_copy:
        src, pads = padded(g, src, pads, padding), (0, 0, 0, 0)
    result = TensorType(sum_kind(dot.left), layer.result)
    weights = g.adopt(f"{layer.name}.packed", packed)
    return extended(g).cpu_dot_convolution(
        src,
        weights,
        sparse=layer.is_sparse and (dot.left.is_integer or may_skip_zeros(weights, depth // 2)),
        dest_type=result,
        guarded=guarded,
        kernels=kernels,
        strides=layer.strides,
        pads=pads,
        dilation=layer.dilation,
        epilogue=plain_epilogue(result),
    )


def _spare_columns(dot: Dot, layer: Layer) -> int | None:
    """The columns of zeros that make each row of the kernel whole words, if those serve best.

    Words then straddle pixels, and an image of few channels needs no further ones. They are not
    aligned, which only a processor with a dot product is sure to allow.
    """
    terms, (*_, columns, channels) = terms_per_word(dot.left), layer.filter.shape
    if channels % terms == 0 or layer.group > 1 or layer.dilation[1] > 1 or not dot.instruction:
        return None
    spare = -columns % (terms // math.gcd(terms, channels))
    if spare and dot.left.is_float:
        return None  # Zero times an infinite neighbour would be NaN.
    return spare if spare * channels <= columns * (-channels % terms) else None


def _with_whole_words(g: Builder, dot: Dot, layer: Layer) -> Value:
    """The image, with channels of zeros to fill the last word of each group."""
    *pixels, _ = layer.src.type.shape
    depth = layer.filter.shape[-1]
    if (spare := -depth % terms_per_word(dot.left)) == 0:
        return layer.src
    zeros = g.splat(layer.src.type.with_shape((*pixels, layer.group, depth + spare)), value=0)
    by_group = g.reshape(layer.src, (*pixels, layer.group, depth))
    filled = g.insert_tensor(zeros, by_group, offsets=[0] * 5)
    return g.reshape(filled, (*pixels, layer.group * (depth + spare)))


def in_words(dot: Dot, layer: Layer, filter: Array) -> Array:
    """`[M, steps, terms]`, with zeros to fill the last word of each row of the kernel, or tap."""
    terms, columns = terms_per_word(dot.left), _spare_columns(dot, layer)
    spare = (0, -filter.shape[-1] % terms) if columns is None else (columns, 0)
    if any(spare):
        filter = np.pad(filter, [(0, count) for count in (0, 0, *spare)])
    return filter.reshape(len(filter), -1, terms)


def narrowest(filter: Array) -> Array:
    """Integers are stored as bytes if they fit, since widening one costs less than fetching two."""
    if filter.dtype == np.int16 and np.array_equal(narrow := filter.astype(np.int8), filter):
        return narrow
    return filter


def packed_words(words: Array, groups: int, width: int) -> Array:
    _, steps, terms = words.shape
    whole = np.ascontiguousarray(words).view(f"u{terms * words.itemsize}")
    panels = pack(whole.reshape(groups, -1, steps).swapaxes(1, 2), width)
    return panels[..., None].view(words.dtype)

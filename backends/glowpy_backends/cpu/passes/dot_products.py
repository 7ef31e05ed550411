"""Lowers integer and bfloat16 matmuls and convolutions to the target's dot products."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glowpy.compiler.constants import derived
from glowpy.graph.arrays.slicing import repeated
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.graph.lowering.expansion import expand
from glowpy.ir.function import Function
from glowpy.ir.generated import (
    Attention,
    Convolution,
    FullyConnected,
    IntegerConvolution,
    IntegerMatMul,
    MatMul,
    WeightOnlyMatMul,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.support.mapped_files import aligned_copy
from glowpy.types.dims import Dim, Shape
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.layout import integer_winograd, winograd
from glowpy_backends.cpu.layout.dots import Dot, dots_of, find_dot, sum_kind, terms_per_word
from glowpy_backends.cpu.layout.tiles import choose_tile, pack
from glowpy_backends.cpu.passes.conversions import converted
from glowpy_backends.cpu.passes.matmul import (
    extended,
    lower_winograd,
    may_skip_zeros,
    padded,
    plain_epilogue,
    prefers_padded_copy,
)
from glowpy_backends.cpu.passes.sparsity import with_sparse_input
from glowpy_backends.cpu.schedules.convolution import MOST_TAPS, can_skip_padding
from glowpy_backends.cpu.target import Target

# A float32 holds any sum of this many products of two differences of bytes.
_MOST_TERMS_IN_FLOAT32 = 2**24 // 255**2
_SHORTEST_SPARSE_SUM, _SHORTEST_SPARSE_RUN = 2048, 256

_Offset = int | Value
"""A zero point: a constant, or a scalar that is computed at run time."""


@dataclass(frozen=True)
class _Layer:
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


def _layer_of(g: Builder, op: Instruction) -> _Layer | None:
    (src, weights, *_), result = op.reads, op.writes[0].type
    if (data := constant_data(weights)) is None or data.size == 0 or result.size == 0:
        return None
    if data.ndim == 2:
        pixels = g.reshape(src, (src.type.shape[0], 1, 1, len(data)))
        return _Layer(pixels, weights.name, data.T[:, None, None], result.shape)
    if math.prod(data.shape[1:3]) > MOST_TAPS:
        return None
    window = {name: op.members[name] for name in ("strides", "pads", "dilation", "group")}
    return _Layer(src, weights.name, data, result.shape, **window)


def lower_integer_product(target: Target, g: Builder, op: Instruction) -> Value | None:
    if not isinstance(op, IntegerMatMul | IntegerConvolution):
        return None
    layer, filter_offsets = _layer_of(g, op), constant_data(op.reads[3])
    if layer is None or filter_offsets is None:
        return None
    known = constant_data(op.reads[2])
    offset: _Offset = op.reads[2] if known is None else int(known)
    centred = layer.filter.astype(np.int16, order="C") - filter_offsets.reshape(-1, 1, 1, 1)
    if layer.is_depthwise and centred[0].size <= _MOST_TERMS_IN_FLOAT32:
        return _in_float32(g, layer, offset, centred)
    # Values with a zero point of 0 come from a ReLU, and are nearly all small.
    is_rectified = offset == layer.src.type.kind.limits[0]
    dot, guarded = _choose_dot(target, layer, centred, may_guard=is_rectified)
    recipe = (dot.left, filter_offsets.tobytes())
    if _suits_winograd(target, dot, layer, centred):
        codes, offset = _as_left_operand(g, layer.src, offset, ElemKind.UINT8)
        sums = _winograd(target, g, replace(layer, src=codes), centred, recipe, offset)
    else:
        codes, offset = _as_left_operand(g, layer.src, offset, dot.left)
        is_sparse = is_rectified and offset == 0 and _skips_zero_words(target, dot, centred)
        layer = replace(layer, src=codes, is_sparse=is_sparse)
        sums = _convolved(target, g, dot, layer, centred, recipe, offset, guarded)
    if offset == 0:
        return sums
    # The remaining zero point adds its product with each filter's total to the sums.
    totals, name = centred.sum(axis=(1, 2, 3), dtype=np.int32), f"{layer.name}.excess"
    if isinstance(offset, int):
        return g.subtract(sums, g.adopt(name, totals * offset))
    return g.subtract(sums, g.multiply(g.adopt(name, totals), converted(g, offset, ElemKind.INT32)))


def use_bfloat16(function: Function, target: Target, allows_winograd: bool) -> None:
    """Lets attention and the products with constant weights round their operands."""
    if (dot := find_dot(target, ElemKind.BFLOAT16)) is None:
        return
    function.instructions = [
        op.clone(may_round=True) if isinstance(op, Attention) else op for op in function
    ]
    if allows_winograd:
        # It often wins even in float32. A direct sum in bfloat16 is priced as a sparse one.
        expand(function, partial(lower_winograd, set(function), target))
    sparse = with_sparse_input(function) if target.skips_zeros else set()
    expand(function, lambda g, op: _in_bfloat16(target, g, dot, op, op in sparse))


def _in_bfloat16(
    target: Target, g: Builder, dot: Dot, op: Instruction, is_sparse: bool
) -> Value | None:
    is_unscaled = (
        isinstance(op, WeightOnlyMatMul) and op.weights.type.kind.is_float and not op.reads[2:]
    )
    if not (is_unscaled or isinstance(op, MatMul | FullyConnected | Convolution)):
        return None
    if op.writes[0].type.kind is not ElemKind.FLOAT32:
        return None
    if (layer := _layer_of(g, op)) is None or layer.is_depthwise:
        return None
    rounded = replace(layer, src=converted(g, layer.src, dot.left), is_sparse=is_sparse)
    sums = _convolved(target, g, dot, rounded, layer.filter.astype(dot.right.dtype), (dot.left,))
    for bias in op.reads[2:]:
        sums = g.add(sums, bias)
    return sums


def _choose_dot(target: Target, layer: _Layer, filter: Array, may_guard: bool) -> tuple[Dot, bool]:
    """The fastest dot product for the filter, and whether it needs a guard to be exact."""
    for dot in dots_of(target):
        if dot.left.is_integer and dot.holds(filter):
            is_exact = dot.is_exact_for(_in_words(dot, layer, filter))
            if is_exact or may_guard:
                return dot, not is_exact
    raise AssertionError("the last dot product takes any filter")


def _skips_zero_words(target: Target, dot: Dot, filter: Array) -> bool:
    """Four zeros in a row are common only in a network's late layers, whose sums are long."""
    is_late = filter[0].size >= _SHORTEST_SPARSE_SUM and filter.shape[-1] >= _SHORTEST_SPARSE_RUN
    return target.skips_zeros and dot.speed == 4 and is_late


def _suits_winograd(target: Target, direct: Dot, layer: _Layer, filter: Array) -> bool:
    channels, pairs = filter.shape[-1], find_dot(target, ElemKind.INT16)
    if not layer.is_dense_3x3 or channels % 2 or not can_skip_padding(channels):
        return False
    if pairs is None or pairs.instruction is None:
        return False
    is_faster = integer_winograd.pays(target, direct, layer.result, channels)
    return is_faster and integer_winograd.is_exact_for(filter)


def _winograd(
    target: Target,
    g: Builder,
    layer: _Layer,
    filter: Array,
    recipe: tuple[object, ...],
    padding: _Offset,
) -> Value:
    filters, *_, channels = filter.shape
    side, width = integer_winograd.SIDE, choose_tile(target, filters).width

    def transformed() -> Array:
        matrices = integer_winograd.transformed_filter(filter)
        return _packed(matrices.reshape(-1, channels // 2, 2), len(matrices), width)

    taps_first = derived(
        layer.filter,
        (*recipe, "taps first"),
        lambda: aligned_copy(_narrowest(filter).transpose(1, 2, 3, 0)),
    )
    src, pads = layer.src, layer.pads
    if set(pads) != {0} and padding:
        src, pads = padded(g, src, pads, padding), (0, 0, 0, 0)
    result = TensorType(ElemKind.INT32, layer.result)
    return extended(g).cpu_winograd_convolution(
        src,
        g.adopt(layer.name, taps_first),
        g.adopt(
            f"{layer.name}.transformed",
            derived(layer.filter, (*recipe, side, width, "winograd"), transformed),
        ),
        dest_type=result,
        tile=side,
        blockwise=winograd.suits_blocks(target, integer_winograd.TILING, channels // 2, filters),
        pads=pads,
        epilogue=plain_epilogue(result),
    )


def _in_float32(g: Builder, layer: _Layer, offset: _Offset, centred: Array) -> Value:
    """A dot product would sum across channels, and these sums stay within one."""
    src, pads = _centred(g, layer.src, offset, ElemKind.FLOAT32), layer.pads
    if (multiplier := len(centred) // layer.group) > 1:
        src = repeated(g, src, axis=3, times=multiplier)
    if not can_skip_padding(len(centred)):
        src, pads = padded(g, src, pads), (0, 0, 0, 0)
    result = TensorType(ElemKind.FLOAT32, layer.result)
    sums = extended(g).cpu_depthwise_convolution(
        src,
        g.adopt(layer.name, centred.transpose(1, 2, 3, 0).astype(np.float32, order="C")),
        dest_type=result,
        kernels=layer.kernels,
        strides=layer.strides,
        pads=pads,
        dilation=layer.dilation,
        epilogue=plain_epilogue(result),
    )
    return extended(g).cpu_convert(sums, result.with_kind(ElemKind.INT32), exact=True)


def _centred(g: Builder, codes: Value, offset: _Offset, kind: ElemKind) -> Value:
    wide = converted(g, codes, kind)
    if isinstance(offset, int):
        return g.element_sub(wide, g.full_like(wide, offset)) if offset else wide
    return g.subtract(wide, converted(g, offset, kind))


def _as_left_operand(
    g: Builder, codes: Value, offset: _Offset, kind: ElemKind
) -> tuple[Value, _Offset]:
    """The quantized values in this type, and the zero point that they then have."""
    if kind is ElemKind.INT16:
        return _centred(g, codes, offset, kind), 0
    if kind is codes.type.kind:
        return codes, offset
    shift = int(kind.limits[0] - codes.type.kind.limits[0])

    def shifted(value: Value) -> Value:
        """Flipping the top bit takes a signed byte to an unsigned one that is 128 more."""
        same_bits = converted(g, value, kind)
        return g.element_bitwise_xor(same_bits, g.full_like(same_bits, shift))

    return shifted(codes), offset + shift if isinstance(offset, int) else shifted(offset)


def _convolved(
    target: Target,
    g: Builder,
    dot: Dot,
    layer: _Layer,
    filter: Array,
    recipe: tuple[object, ...],
    padding: _Offset = 0,
    guarded: bool = False,
) -> Value:
    """`filter` is what `recipe` makes of the layer's own."""
    width = choose_tile(target, len(filter) // layer.group).width
    spare, depth = _spare_columns(dot, layer), filter.shape[-1]
    packed = derived(
        layer.filter,
        (*recipe, layer.group, width, spare),
        lambda: _packed(_narrowest(_in_words(dot, layer, filter)), layer.group, width),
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


def _spare_columns(dot: Dot, layer: _Layer) -> int | None:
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


def _with_whole_words(g: Builder, dot: Dot, layer: _Layer) -> Value:
    """The image, with channels of zeros to fill the last word of each group."""
    *pixels, _ = layer.src.type.shape
    depth = layer.filter.shape[-1]
    if (spare := -depth % terms_per_word(dot.left)) == 0:
        return layer.src
    zeros = g.splat(layer.src.type.with_shape((*pixels, layer.group, depth + spare)), value=0)
    by_group = g.reshape(layer.src, (*pixels, layer.group, depth))
    filled = g.insert_tensor(zeros, by_group, offsets=[0] * 5)
    return g.reshape(filled, (*pixels, layer.group * (depth + spare)))


def _in_words(dot: Dot, layer: _Layer, filter: Array) -> Array:
    """`[M, steps, terms]`, with zeros to fill the last word of each row of the kernel, or tap."""
    terms, columns = terms_per_word(dot.left), _spare_columns(dot, layer)
    spare = (0, -filter.shape[-1] % terms) if columns is None else (columns, 0)
    if any(spare):
        filter = np.pad(filter, [(0, count) for count in (0, 0, *spare)])
    return filter.reshape(len(filter), -1, terms)


def _narrowest(filter: Array) -> Array:
    """Integers are stored as bytes if they fit, since widening one costs less than fetching two."""
    if filter.dtype == np.int16 and np.array_equal(narrow := filter.astype(np.int8), filter):
        return narrow
    return filter


def _packed(words: Array, groups: int, width: int) -> Array:
    _, steps, terms = words.shape
    whole = np.ascontiguousarray(words).view(f"u{terms * words.itemsize}")
    panels = pack(whole.reshape(groups, -1, steps).swapaxes(1, 2), width)
    return panels[..., None].view(words.dtype)

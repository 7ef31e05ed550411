"""Lowers integer matmuls and convolutions."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from glowpy.compiler.constants import derived
from glowpy.graph.arrays.slicing import repeated
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.generated import (
    IntegerConvolution,
    IntegerMatMul,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.support.mapped_files import aligned_copy
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.layout import integer_winograd, winograd
from glowpy_backends.cpu.layout.dots import Dot, dots_of, find_dot
from glowpy_backends.cpu.layout.tiles import choose_tile
from glowpy_backends.cpu.passes.conversions import converted, recoded, recoding_shift
from glowpy_backends.cpu.passes.dot_products import (
    Layer,
    Offset,
    convolved,
    in_words,
    layer_of,
    narrowest,
    packed_words,
)
from glowpy_backends.cpu.passes.matmul import (
    extended,
    padded,
    plain_epilogue,
)
from glowpy_backends.cpu.schedules.convolution import can_skip_padding
from glowpy_backends.cpu.target import Target

# A float32 holds any sum of this many products of two differences of bytes.
_MOST_TERMS_IN_FLOAT32 = 2**24 // 255**2
_SHORTEST_SPARSE_SUM, _SHORTEST_SPARSE_RUN = 2048, 256


def lower_integer_product(target: Target, g: Builder, op: Instruction) -> Value | None:
    if not isinstance(op, IntegerMatMul | IntegerConvolution):
        return None
    layer, filter_offsets = layer_of(g, op), constant_data(op.reads[3])
    if layer is None or filter_offsets is None:
        return None
    known = constant_data(op.reads[2])
    offset: Offset = op.reads[2] if known is None else int(known)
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
        sums = convolved(target, g, dot, layer, centred, recipe, offset, guarded)
    if offset == 0:
        return sums
    # The remaining zero point adds its product with each filter's total to the sums.
    totals, name = centred.sum(axis=(1, 2, 3), dtype=np.int32), f"{layer.name}.excess"
    if isinstance(offset, int):
        return g.subtract(sums, g.adopt(name, totals * offset))
    return g.subtract(sums, g.multiply(g.adopt(name, totals), converted(g, offset, ElemKind.INT32)))


def _choose_dot(target: Target, layer: Layer, filter: Array, may_guard: bool) -> tuple[Dot, bool]:
    """The fastest dot product for the filter, and whether it needs a guard to be exact."""
    for dot in dots_of(target):
        if dot.left.is_integer and dot.holds(filter):
            is_exact = dot.is_exact_for(in_words(dot, layer, filter))
            if is_exact or may_guard:
                return dot, not is_exact
    raise AssertionError("the last dot product takes any filter")


def _skips_zero_words(target: Target, dot: Dot, filter: Array) -> bool:
    """Four zeros in a row are common only in a network's late layers, whose sums are long."""
    is_late = filter[0].size >= _SHORTEST_SPARSE_SUM and filter.shape[-1] >= _SHORTEST_SPARSE_RUN
    return target.skips_zeros and dot.speed == 4 and is_late


def _suits_winograd(target: Target, direct: Dot, layer: Layer, filter: Array) -> bool:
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
    layer: Layer,
    filter: Array,
    recipe: tuple[object, ...],
    padding: Offset,
) -> Value:
    filters, *_, channels = filter.shape
    side, width = integer_winograd.SIDE, choose_tile(target, filters).width

    def transformed() -> Array:
        matrices = integer_winograd.transformed_filter(filter)
        return packed_words(matrices.reshape(-1, channels // 2, 2), len(matrices), width)

    taps_first = derived(
        layer.filter,
        (*recipe, "taps first"),
        lambda: aligned_copy(narrowest(filter).transpose(1, 2, 3, 0)),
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


def _in_float32(g: Builder, layer: Layer, offset: Offset, centred: Array) -> Value:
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


def _centred(g: Builder, codes: Value, offset: Offset, kind: ElemKind) -> Value:
    wide = converted(g, codes, kind)
    if isinstance(offset, int):
        return g.element_sub(wide, g.full_like(wide, offset)) if offset else wide
    return g.subtract(wide, converted(g, offset, kind))


def _as_left_operand(
    g: Builder, codes: Value, offset: Offset, kind: ElemKind
) -> tuple[Value, Offset]:
    """The quantized values in this type, and the zero point that they then have."""
    if kind is ElemKind.INT16:
        return _centred(g, codes, offset, kind), 0
    if kind is codes.type.kind:
        return codes, offset
    shift = recoding_shift(codes, kind)
    offset = offset + shift if isinstance(offset, int) else recoded(g, offset, kind)
    return recoded(g, codes, kind), offset

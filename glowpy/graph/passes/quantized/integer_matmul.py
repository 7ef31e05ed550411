"""Rules that compute on 8-bit codes, where a model decodes them and computes on real values."""

from __future__ import annotations

import numpy as np

from glowpy.graph.constant_views import constant_data
from glowpy.graph.passes.quantized.qdq import (
    BYTES,
    Coding,
    converted,
    dequantized,
    is_all,
    quantized,
    rearranged,
)
from glowpy.graph.passes.rewriting import Rewriter, Rules
from glowpy.ir.generated import (
    Concat,
    ConvertTo,
    Convolution,
    Dequantize,
    FullyConnected,
    FusedActivation,
    Gather,
    MatMul,
    MaxPool,
    Quantize,
    Slice,
    TensorView,
    Transpose,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.ir.windows import channels_last, in_layout, windows
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

RULES = Rules()

# An int32 holds any sum of this many products of two differences of codes.
_MOST_TERMS = (2**31 - 1) // 255**2


@RULES.on(Dequantize)
def spell_out_pair(g: Rewriter, node: Dequantize) -> Value | None:
    """In the form of an imported pair, which is the one that the other rules know."""
    encoding, type = g.graph.producer(node.src, Quantize), node.src.type
    kind = ElemKind.of(type.dtype)
    if encoding is None or kind not in BYTES or not kind.limits[0] <= type.offset <= kind.limits[1]:
        return None
    if {encoding.src.type.kind, node.dest.type.kind} != {ElemKind.FLOAT32}:
        return None
    scale, offset = np.array(type.scale, np.float32), np.array(type.offset, kind.dtype)
    coding = Coding(g.adopt("scale", scale), g.adopt("offset", offset))
    return coding.decode(g, coding.encode(g, encoding.src, nan_to_offset=type.offset != 0))


@RULES.on(Transpose, TensorView, Slice, Gather, MaxPool)
def pick_codes(g: Rewriter, node: Instruction) -> Value | None:
    """What only picks elements may as well pick their codes, which are a quarter of the size."""
    if node.reads[0] in node.reads[1:] or (found := dequantized(g, node.reads[0])) is None:
        return None
    codes, coding = found
    if isinstance(node, MaxPool) and not _picks_largest_code(node, coding):
        return None
    scale, offset = (_picked(g, node, parameter) for parameter in (coding.scale, coding.offset))
    if scale is None or offset is None:
        return None
    type = node.results[0].type.with_kind(codes.type.kind)
    if isinstance(node, TensorView):
        picked = g.tensor_view(codes, type, node.offsets)
    else:
        picked = g.rebuild(node, {node.reads[0]: codes}, type)
    return Coding(scale, offset).decode(g, picked)


def _picks_largest_code(pool: MaxPool, coding: Coding) -> bool:
    """A window that lies wholly in the padding gives 0, which need not be the code of zero."""
    scale = constant_data(coding.scale)
    meets_image = all(
        dims.provably_at_most(pad, window.kernel - 1)
        for window in windows(pool.kernels, pool.strides, pool.pads)
        for pad in (window.pad_before, window.pad_after)
    )
    return meets_image and scale is not None and bool((scale > 0).all())


def _picked(g: Rewriter, node: Instruction, parameter: Value) -> Value | None:
    """The scale or offset for the elements of the node's result."""
    if parameter.type.rank == 0:
        return parameter
    picked = rearranged(g, node, constant_data(parameter))
    return None if picked is None else g.adopt(parameter.name, picked)


@RULES.on(ConvertTo)
def drop_round_trip(g: Rewriter, node: ConvertTo) -> Value | None:
    """Decoding and encoding alike gives the same codes, unless the scale is absurd."""
    encoding = quantized(g, node.result)
    decoding = encoding and dequantized(g, encoding[0])
    if not encoding or not decoding or not encoding[1].equals(decoding[1]):
        return None
    scale = constant_data(encoding[1].scale)
    is_sane = scale is not None and bool(((scale > 1e-30) & (scale < 1e30)).all())
    return decoding[0] if is_sane else None


@RULES.on(ConvertTo)
def concatenate_codes(g: Rewriter, node: ConvertTo) -> Value | None:
    """Each part is then encoded by the loop that computes it."""
    if (found := quantized(g, node.result)) is None:
        return None
    real, coding = found
    whole = g.graph.producer(real, Concat)
    if whole is None or not g.has_one_use(real) or not coding.varies_only_on():
        return None
    return g.concat(*(coding.encode(g, part) for part in whole.inputs), axis=whole.axis)


@RULES.on(MatMul, FullyConnected)
def multiply_codes(g: Rewriter, node: MatMul | FullyConnected) -> Value | None:
    if (found := _factors(g, node, weight_axis=1)) is None:
        return None
    operands, unit = found
    return _real(g, node, g.integer_mat_mul(*operands), unit)


@RULES.on(Convolution)
def convolve_codes(g: Rewriter, node: Convolution) -> Value | None:
    found = _factors(g, node, weight_axis=0)
    if found is None or node.fused_activation != FusedActivation.NONE:
        return None
    (src, filter, *offsets), unit = found
    inward, outward = channels_last(range(4), node.layout), in_layout(range(4), node.layout)
    sums = g.integer_convolution(
        g.transpose(src, shuffle=inward),
        g.transpose(filter, shuffle=inward),
        *offsets,
        kernels=node.kernels,
        strides=node.strides,
        pads=node.pads,
        group=node.group,
        dilation=node.dilation,
    )
    return g.transpose(_real(g, node, sums, unit), shuffle=outward)


def _factors(g: Rewriter, node: Instruction, weight_axis: int) -> tuple[list[Value], Value] | None:
    """The operands of the integer product, and the real value of 1 in each column of its sums."""
    left, right = (dequantized(g, value) for value in node.reads[:2])
    if not left or not right or (data := constant_data(right[0])) is None or data.size == 0:
        return None
    (lhs, lhs_coding), (rhs, rhs_coding) = left, right
    if not lhs_coding.varies_only_on() or not rhs_coding.varies_only_on(weight_axis):
        return None
    columns = data.shape[weight_axis]
    if node.results[0].type.kind.is_float and data.size // columns > _MOST_TERMS:
        return None
    scale, offset = (g.reshape(p, [p.type.size]) for p in (rhs_coding.scale, rhs_coding.offset))
    offsets = _in_full(g, offset, columns)
    return [lhs, rhs, lhs_coding.offset, offsets], _product(g, lhs_coding.scale, scale)


def _in_full(g: Rewriter, vector: Value, size: int) -> Value:
    if (data := constant_data(vector)) is None:
        return g.broadcast_to(vector, [size])
    return g.constant(vector.name, np.broadcast_to(data, size))


def _product(g: Rewriter, a: Value, b: Value) -> Value:
    x, y = constant_data(a), constant_data(b)
    return g.multiply(a, b) if x is None or y is None else g.adopt(b.name, x * y)


def _real(g: Rewriter, node: Instruction, sums: Value, unit: Value) -> Value:
    """The bias is added to the real value, since with the sums it could overflow an int32."""
    real = converted(g, sums, unit.type.kind)
    if not is_all(unit, 1):
        real = g.multiply(real, unit)
    for bias in node.reads[2:]:
        real = real if is_all(bias, 0) else g.add(real, bias)
    return real

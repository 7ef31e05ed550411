"""Quantized weights that are packed into bytes, in blocks that each have a scale."""

from __future__ import annotations

import math

import numpy as np

from glowpy.errors import GlowError, unknown
from glowpy.graph.arrays.slicing import repeated
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import require_shape
from glowpy.importer.decompositions.gguf import FORMATS
from glowpy.importer.decompositions.moving import cropped
from glowpy.importer.decompositions.packed_rows import PackedRows, unpacked_codes
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.matrix import mat_mul
from glowpy.importer.onnx.operators.quantization import dequantize_linear
from glowpy.importer.onnx.registry import Ints, imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

_INT8_ACCURACY = 4
# What bitsandbytes' codes stand for. FP4 has a sign bit, and NF4 has a normal curve's quantiles.
_FP4 = np.outer((1, -1), (0, 1 / 16, 8, 12, 4, 6, 2, 3)).ravel() / 12
_NF4 = np.array([
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453,
    -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0,
    0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
    0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0,
])  # fmt: skip


@imports("DequantizePacked")
def dequantize_packed(
    g: OnnxBuilder, x: Value, *, format: str, shape: Ints, output_dtype: int = 1
) -> Value:
    if format not in FORMATS:
        hint = f"the supported ones, which need no codebook of vectors, are {', '.join(FORMATS)}"
        raise GlowError(f"the format {format!r} is not supported", hint=hint)
    layout, kind = FORMATS[format], element_kind(output_dtype)
    if not kind.is_float:
        raise GlowError(f"output_dtype must be a float type, not {kind}")
    if not shape or min(shape) < 0 or shape[-1] % layout.elements:
        raise GlowError(f"the shape {list(shape)} must end in whole blocks of {layout.elements}")
    if x.type.rank != 1:
        raise GlowError(f"the input must be a vector, not {x.type}")
    blocks = g.reshape(x, (math.prod(shape) // layout.elements, layout.nbytes))
    values = layout.decode(PackedRows(g, blocks)).value
    return g.cast(g.reshape(values, shape), kind)


@imports("com.microsoft.MatMulNBits")
def mat_mul_n_bits(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    scales: Value,
    zero_points: Value | None = None,
    g_idx: Value | None = None,
    bias: Value | None = None,
    *,
    k: int,
    n: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Value:
    """`accuracy_level` permits rounding A. Only its level for int8 is used."""
    if bits not in (2, 4, 8):
        raise unknown("number of bits", str(bits), ["2", "4", "8"])
    _check_block_size(block_size)
    if weight_prepacked:
        raise GlowError("the weights are packed for a GPU", hint="export with weight_prepacked=0")
    if g.holds(b.type.size, "==", 0, likely=False):  # Stands for a projection that was left out.
        product = g.splat(a.type.with_shape((*a.type.shape[:-1], n)), value=0)
        return g.add(product, bias) if bias else product
    blocks = dims.ceil_div(k, block_size)

    def unpacked(packed: Value, stored: dims.Dim, wanted: dims.Dim) -> Value:
        rows = g.reshape(packed, (n, dims.ceil_div(stored * bits, 8)))
        return cropped(g, unpacked_codes(g, rows, bits), (n, wanted))

    def by_row_block(parameter: Value) -> Value:
        by_block = g.cast(g.reshape(parameter, (n, blocks)), ElemKind.FLOAT32)
        if g_idx:
            by_block = g.gather(by_block, cropped(g, g_idx, (k,)), batch_dims=1)
        return g.transpose(by_block, shuffle=(1, 0))

    quantized = unpacked(b, blocks * block_size, k)
    if zero_points is None:
        zero_points = g.constant("zero", np.full((n, blocks), 2 ** (bits - 1), np.float32))
    elif not zero_points.type.kind.is_float:
        zero_points = unpacked(zero_points, blocks, blocks)
    if a.type.rank == 0 or not a.type.kind.is_float:
        raise GlowError(f"A must be floats with at least one axis, not {a.type}")
    *leading, depth = a.type.shape
    rows = g.weight_only_mat_mul(
        g.cast(g.reshape(a, (dims.product(leading), depth)), ElemKind.FLOAT32),
        g.transpose(quantized, shuffle=(1, 0)),
        by_row_block(scales),
        by_row_block(zero_points),
        block_size=1 if g_idx else block_size,
        may_quantize=accuracy_level == _INT8_ACCURACY,
    )
    product = g.cast(g.reshape(rows, (*leading, n)), a.type.kind)
    return g.add(product, bias) if bias else product


@imports("com.microsoft.MatMulBnb4")
def mat_mul_bnb4(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    absmax: Value,
    *,
    k: int,
    n: int,
    block_size: int,
    quant_type: int,
    training_mode: bool = False,
    trans_b: bool = True,
) -> Value:
    """The blocks run on across the rows of `[N, K]`. `training_mode` changes no result."""
    if quant_type not in (0, 1):
        raise GlowError(f"quant_type must be 0 for FP4 or 1 for NF4, not {quant_type}")
    _check_block_size(block_size)
    table, size, blocks = (_FP4, _NF4)[quant_type], n * k, dims.ceil_div(n * k, block_size)
    pairs = np.column_stack([np.repeat(table, 16), np.tile(table, 16)])  # The high half is first.
    units = PackedRows(g, g.reshape(b, (1, dims.ceil_div(size, 2)))).through(pairs).value
    scales = repeated(g, g.cast(g.reshape(absmax, (1, blocks)), ElemKind.FLOAT32), 1, block_size)
    flat = g.element_mul(*(cropped(g, x, (1, size)) for x in (units, scales)))
    weights = g.cast(g.reshape(flat, (n, k)), a.type.kind)
    return mat_mul(g, a, g.transpose(weights, shuffle=(1, 0)) if trans_b else weights)


@imports("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(
    g: OnnxBuilder,
    data: Value,
    indices: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Value:
    """Only what is picked is dequantized. An index that is out of range gives zeros."""
    shape, is_packed = list(data.type.shape), data.type.kind is ElemKind.UINT8
    picked, blocked = (g.axis(axis, len(shape)) for axis in (gather_axis, quantize_axis))
    if is_packed and not 0 == picked < blocked == len(shape) - 1:
        raise GlowError("for uint8 data, gather_axis must be 0 and quantize_axis the last other")
    if data.type.kind.is_narrow_float:
        block_size = block_size or g.env.fix(shape[blocked])
    else:
        _check_block_size(block_size)
    size, ids = shape[picked], Term(g, g.cast(indices, ElemKind.INT64)).reshape(indices.type.size)
    is_valid = ids.is_within(-size, size - 1)
    ids = (ids + size).where(ids < 0, ids).where(is_valid, 0)

    codes = g.gather(data, ids.value, batch_dims=picked)
    if is_packed:
        codes = unpacked_codes(g, codes, bits)
        shape[-1] = codes.type.shape[-1]
    blocks = [*shape[:blocked], dims.ceil_div(shape[blocked], block_size), *shape[blocked + 1 :]]
    if data.type.kind.is_narrow_float:
        scales = g.broadcast_to(scales, blocks)
    require_shape(g, scales, blocks, f"an entry for each block of {block_size}")

    owners = (ids / block_size if picked == blocked else ids).value
    scales = g.gather(scales, owners, batch_dims=picked)
    zero_points = zero_points and g.gather(zero_points, owners, batch_dims=picked)
    if is_packed and zero_points:
        zero_points = unpacked_codes(g, zero_points, bits, blocks[-1])
    elif is_packed:
        zero_points = g.splat(scales.type.with_kind("uint8"), value=2 ** (bits - 1))
    shared = 1 if picked == blocked else block_size
    real = Term(
        g, dequantize_linear(g, codes, scales, zero_points, axis=blocked, block_size=shared)
    )
    after = shape[picked + 1 :]
    real = real.where(is_valid.reshape(indices.type.size, *(1 for _ in after)), 0)
    return real.reshape(*shape[:picked], *indices.type.shape, *after).value


def _check_block_size(block_size: int) -> None:
    if block_size < 16 or block_size.bit_count() != 1:
        raise GlowError(f"block_size={block_size} must be a power of two, and at least 16")

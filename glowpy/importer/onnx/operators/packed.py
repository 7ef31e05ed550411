"""Quantized weights that are packed into bytes, in blocks that each have a scale."""

from __future__ import annotations

import math

import numpy as np

from glowpy.errors import GlowError, unknown
from glowpy.importer.decompositions.gguf import FORMATS
from glowpy.importer.decompositions.moving import cropped
from glowpy.importer.decompositions.packed_rows import PackedRows
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Ints, imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind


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
    """`accuracy_level` only permits rounding A, which is not done here."""
    if bits not in (2, 4, 8):
        raise unknown("number of bits", str(bits), ["2", "4", "8"])
    if block_size < 16 or block_size.bit_count() != 1:
        raise GlowError(f"block_size={block_size} must be a power of two, and at least 16")
    if weight_prepacked:
        raise GlowError("the weights are packed for a GPU", hint="export with weight_prepacked=0")
    if g.holds(b.type.size, "==", 0, likely=False):  # Stands for a projection that was left out.
        product = g.splat(a.type.with_shape((*a.type.shape[:-1], n)), value=0)
        return g.add(product, bias) if bias else product
    blocks = dims.ceil_div(k, block_size)

    def unpacked(packed: Value, stored: dims.Dim, wanted: dims.Dim) -> Value:
        rows = PackedRows(g, g.reshape(packed, (n, dims.ceil_div(stored * bits, 8))))
        return cropped(g, rows.fields(bits).value, (n, wanted))

    def by_row_block(parameter: Value) -> Value:
        by_block = g.cast(g.reshape(parameter, (n, blocks)), ElemKind.FLOAT32)
        if g_idx:
            by_block = g.gather(by_block, cropped(g, g_idx, (k,)), batch_dims=1)
        return g.transpose(by_block, shuffle=(1, 0))

    quantized = g.cast(unpacked(b, blocks * block_size, k), ElemKind.UINT8)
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
    )
    product = g.cast(g.reshape(rows, (*leading, n)), a.type.kind)
    return g.add(product, bias) if bias else product

"""Between real values and quantized codes, and the lookup tables that stand in for functions."""

from __future__ import annotations

import math

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.lowering.quantization import expand_dequantize, expand_quantize
from glowpy.ir.generated import (
    Dequantize,
    DequantizeLinear,
    IntLookupTable,
    LookupTable,
    Quantize,
    QuantizeLinear,
    RescaleQuantized,
)
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.codings import nearest_code
from glowpy_backends.interpreter.kernels.common import Scalar, highest_of, lowest_of, saturated
from glowpy_backends.interpreter.kernels.packed import layout_of, read_code, split_fused
from glowpy_backends.interpreter.kernels.spans import checked_index
from glowpy_backends.interpreter.registry import expands, kernel
from glowpy_backends.interpreter.views import whole


@kernel(
    Quantize,
    keeps=["quantized"],
    scale=lambda op: op.src.type.dtype.type(op.dest.type.scale),
    offset=lambda op: op.dest.type.offset,
    lowest=lambda op: lowest_of(op.dest),
    highest=lambda op: highest_of(op.dest),
)
def quantize(
    dest: Array, src: Array, scale: Scalar, offset: int, lowest: Scalar, highest: Scalar
) -> None:
    for i in range(dest.size):
        dest[i] = nearest_code(src[i] / scale, offset, lowest, highest)


@kernel(
    Dequantize,
    keeps=["quantized"],
    scale=lambda op: op.src.type.scale,
    offset=lambda op: op.src.type.offset,
)
def dequantize(dest: Array, src: Array, scale: float, offset: int) -> None:
    for i in range(dest.size):
        dest[i] = scale * (np.float64(src[i]) - offset)


@kernel(Dequantize, when=lambda op: op.src.type.kind.is_fused, view=whole, layout=layout_of("src"))
def unpack(dest: Array, src: Array, layout: Array) -> None:
    bits, scale_bytes = layout
    for row in range(len(dest)):
        codes, scale, offset = split_fused(src[row], scale_bytes)
        for column in range(dest.shape[1]):
            dest[row, column] = read_code(codes, column, bits) * scale + offset


expands(QuantizeLinear)(expand_quantize)
expands(DequantizeLinear)(expand_dequantize)


@expands(RescaleQuantized)
def rescale(g: Builder, op: RescaleQuantized) -> Value:
    return g.quantize(g.dequantize(op.src, op.src.type.with_kind("float64")), op.dest.type)


@kernel(IntLookupTable, keeps=["quantized"], lowest=lambda op: int(lowest_of(op.src)))
def map_codes(dest: Array, src: Array, mapping: Array, lowest: int) -> None:
    for i in range(dest.size):
        dest[i] = mapping[src[i] - lowest]


@kernel(LookupTable, table=whole)
def piecewise_linear(
    dest: Array, src: Array, table: Array, table_idx: Array, operator_args: Array
) -> None:
    (low, high), cells = operator_args, table_idx.size
    for i in range(dest.size):
        x = np.float64(src[i])
        if math.isnan(x):
            dest[i] = x
        else:
            cell: int = saturated((x - low) * cells / (high - low), 0, cells - 1)
            slope, intercept = table[checked_index(table_idx[cell], len(table))]
            dest[i] = slope * x + intercept

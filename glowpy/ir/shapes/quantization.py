"""Shape rules for quantization."""

from __future__ import annotations

import math

from glowpy.ir.checker import Checker
from glowpy.ir.generated.quantization import (
    Dequantize,
    DequantizeLinear,
    IntLookupTable,
    LookupTable,
    QuantizationProfile,
    QuantizeLinear,
)
from glowpy.ir.shapes import shaped
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import FUSED_LAYOUTS
from glowpy.types.tensors import TensorType


def unpacked_shape(check: Checker, fused: Value) -> tuple[Dim, Dim]:
    """The rows and columns that a tensor of a fused kind stands for."""
    check.kind(fused, "fused")
    layout = FUSED_LAYOUTS[fused.type.kind]
    rows, row_bytes = check.rank(fused, 2)
    problem = f"a row of {fused} is too short to hold its scale and offset"
    check.at_most(layout.trailer_bytes, row_bytes, problem)
    return rows, layout.columns(row_bytes)


def dequantize(op: Dequantize, check: Checker) -> TensorType:
    src = op.src.type
    shape = unpacked_shape(check, op.src) if src.kind.is_fused else src.shape
    return shaped(op.dest, src.with_kind("float32"), shape)


def quantize_linear(op: QuantizeLinear, check: Checker) -> TensorType:
    _check_parameters(op, check)
    return op.dest.type.with_shape(op.src.type.shape)


def dequantize_linear(op: DequantizeLinear, check: Checker) -> TensorType:
    _check_parameters(op, check)
    return op.scale.type.with_shape(op.src.type.shape)


def _check_parameters(op: QuantizeLinear | DequantizeLinear, check: Checker) -> None:
    check.that(op.block_size >= 1, "BlockSize must be at least 1")
    entries = list(op.src.type.shape)
    if op.block_size > 1:
        entries[op.axis] = dims.ceil_div(check.axis(op.axis, op.src), op.block_size)
    for parameter in (op.scale, op.zero_point):
        if parameter and parameter.type.rank:
            sizes = zip(check.rank(parameter, len(entries)), entries, strict=True)
            check.shape(parameter, [1 if own == 1 else full for own, full in sizes])


def int_lookup_table(op: IntLookupTable, check: Checker) -> TensorType:
    check.shape(op.mapping, [256**op.src.type.kind.itemsize])
    return shaped(op.dest, op.mapping.type, op.src.type.shape)


def lookup_table(op: LookupTable, check: Checker) -> TensorType:
    pieces, _ = check.rank(op.table, 2)
    check.shape(op.table, [pieces, 2])
    (cells,) = check.rank(op.table_idx, 1)
    check.at_most(1, cells, f"{op.table_idx} has no cells")
    check.length("OperatorArgs", op.operator_args, 2)
    low, high = op.operator_args
    check.that(0 < high - low < math.inf, "OperatorArgs must be a finite range, with low < high")
    return shaped(op.dest, op.src.type, op.src.type.shape)


def quantization_profile(op: QuantizationProfile, check: Checker) -> list[TensorType]:
    (bins,) = check.rank(op.histogram, 1)
    check.at_most(1, bins, f"{op.histogram} has no bins")
    check.shape(op.computation_info, [2])
    return [op.histogram.type, op.computation_info.type, TensorType("float64", [bins])]

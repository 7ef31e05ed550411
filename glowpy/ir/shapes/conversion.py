"""Shape rules for casts."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.conversion import BitCast, ConvertTo
from glowpy.ir.shapes.quantization import unpacked_shape
from glowpy.types.kinds import FUSED_LAYOUTS
from glowpy.types.tensors import TensorType


def convert_to(op: ConvertTo, check: Checker) -> TensorType:
    source, target = op.input.type, op.result.type
    if not source.kind.is_fused and not target.kind.is_fused:
        return target.with_shape(source.shape)
    check.that(
        source.kind.is_fused and target.kind.is_fused,
        f"cannot convert {source.kind} to {target.kind}",
        hint="dequantize unpacks fused rows, and glowpy.quantization.pack_rows makes them",
    )
    old, new = FUSED_LAYOUTS[source.kind], FUSED_LAYOUTS[target.kind]
    check.that(old.code_bits <= new.code_bits, f"values of {source.kind} do not fit {target.kind}")
    rows, columns = unpacked_shape(check, op.input)
    return target.with_shape((rows, new.row_bytes(columns)))


def bit_cast(op: BitCast, check: Checker) -> TensorType:
    old, new = op.src.type.kind, op.dest.type.kind
    check.that(old.bits == new.bits, f"{old} has {old.bits} bits, but {new} has {new.bits}")
    return op.dest.type.with_shape(op.src.type.shape)

"""Lets conversions fuse, so that a matmul's epilogue can quantize its result for the next."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.graph.lowering.quantization import quantized_steps, real_values, without_nan
from glowpy.ir.generated import ConvertTo, Dequantize, Quantize
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import HALVES, KIND_SETS, ElemKind
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.passes.matmul import extended
from glowpy_backends.cpu.target import Target

_PLAIN = {ElemKind.FLOAT32, ElemKind.FLOAT64, ElemKind.BOOL, *KIND_SETS["integer"]}
_SMALL_CODES = (ElemKind.INT8Q, ElemKind.UINT8Q, ElemKind.INT16Q)
# float32 then holds every quantized value, with or without its zero point.
_LARGEST_OFFSET = 2**16


def lower_conversion(target: Target, g: Builder, op: Instruction) -> Value | None:
    match op:
        case ConvertTo():
            kinds = {op.input.type.kind, op.result.type.kind}
            halves = [ElemKind.BFLOAT16, *[ElemKind.FLOAT16] * target.converts_float16]
            if kinds <= _PLAIN or any(kinds == {ElemKind.FLOAT32, half} for half in halves):
                return converted(g, op.input, op.result.type.kind)
            if kinds <= _PLAIN.union(halves) and _may_pass_through_float32(op):
                return converted(g, converted(g, op.input, ElemKind.FLOAT32), op.result.type.kind)
        case Quantize() if _is_exact_in_float32(op.dest.type, op.src.type):
            real = without_nan(g, op.src) if op.dest.type.offset else op.src
            codes = quantized_steps(g, real, *_parameters(g, op.dest.type, real))
            return g.tensor_view(extended(g).cpu_convert(codes, _unscaled(op.dest)), op.dest.type)
        case Dequantize() if _is_exact_in_float32(op.src.type, op.dest.type):
            codes = converted(g, g.tensor_view(op.src, _unscaled(op.src)), ElemKind.FLOAT32)
            return real_values(g, codes, *_parameters(g, op.src.type, codes))
    return None


def converted(g: Builder, value: Value, kind: ElemKind) -> Value:
    return extended(g).cpu_convert(value, value.type.with_kind(kind))


def _may_pass_through_float32(op: ConvertTo) -> bool:
    """Whether that rounds only once. An integer that float32 rounds is infinite in float16."""
    source, result = op.input.type.kind, op.result.type.kind
    return source in HALVES or (result is ElemKind.FLOAT16 and not source.is_float)


def _parameters(g: Builder, codes: TensorType, like: Value) -> tuple[Value, Value]:
    assert codes.scale is not None
    return g.full_like(like, codes.scale), g.full_like(like, codes.offset)


def _is_exact_in_float32(codes: TensorType, real: TensorType) -> bool:
    is_small = codes.kind in _SMALL_CODES and abs(codes.offset) <= _LARGEST_OFFSET
    return is_small and real.kind is ElemKind.FLOAT32


def _unscaled(codes: Value) -> TensorType:
    """Fusion sees through views, which may change a scale. So its steps must not depend on one."""
    return TensorType(codes.type.kind, codes.type.shape, scale=1)


def recoded(g: Builder, codes: Value, kind: ElemKind) -> Value:
    """Flipping the top bit takes a signed byte to an unsigned one that is 128 more, and back."""
    if codes.type.kind is kind:
        return codes
    same_bits = converted(g, codes, kind)
    return g.element_bitwise_xor(same_bits, g.full_like(same_bits, recoding_shift(codes, kind)))


def recoding_shift(codes: Value, kind: ElemKind) -> int:
    return int(kind.limits[0] - codes.type.kind.limits[0])

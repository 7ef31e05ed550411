"""Elementwise integer instructions that no loop-IR body can express, so that they do not fuse."""

from __future__ import annotations

from glowpy.ir.generated import ConvertTo, ElementPow
from glowpy.types import dims
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import PIECE, KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Type, cast, equal, select
from glowpy_backends.loops.expressions import index

_SMALL_EXPONENT_BITS = 3
_CYCLES_PER_POWER = 15


@schedule(ConvertTo)
def widen_sub_byte(op: ConvertTo, target: Target) -> list[Scheduled] | None:
    """From a 2-bit or 4-bit integer, which lies in the low bits of its byte."""
    kind, result = op.input.type.kind, number_type(op.result.type.kind)
    if not kind.is_narrow_integer or result is None:
        return None
    is_signed = kind.limits[0] < 0
    if is_signed and result.kind == "u":
        return None
    k, spare_bits = KernelBuilder(op, sizes=()), 8 - kind.bits
    dest, size = k.operand("dest", op.result), k.argument("size", op.input.type.size)
    src = k.operand("src", op.input, Type("i" if is_signed else "u", 8))
    for piece in k.items():
        length = k.let_index("length", dims.minimum(size - piece * PIECE, PIECE))
        for span in k.spans("vector", length, target.lanes):
            where = span + piece * PIECE
            dest[where] = cast(src[where] << spare_bits >> spare_bits, result)
    return [k.scheduled(items=dims.ceil_div(size, PIECE), cost=2 * size // target.lanes)]


@schedule(ElementPow)
def power(op: ElementPow, target: Target) -> list[Scheduled] | None:
    """By repeated squaring. As an unsigned number, a negative exponent keeps its parity."""
    element = number_type(op.dest.type.kind)
    if element is None or element.is_float:
        return None
    k = KernelBuilder(op, sizes=())
    dest, lhs, rhs = k.operand("dest", op.dest), k.operand("lhs", op.lhs), k.operand("rhs", op.rhs)
    result, square = k.allocate("result", element), k.allocate("square", element)
    for position in k.items():
        base, exponent = k.let("base", lhs[position]), k.let("exponent", rhs[position])
        is_small = equal(exponent >> _SMALL_EXPONENT_BITS, 0)
        bits = select(is_small, _SMALL_EXPONENT_BITS, element.bits)
        result[0], square[0] = 1, base
        for bit in k.range("bit", k.as_index("bits", bits)):
            is_set = (exponent >> cast(index(bit), element)) & 1
            result[0] *= select(is_set, square[0], 1)
            square[0] *= square[0]
        dest[position] = select((exponent < 0) & ~equal(abs(base), 1), 0, result[0])
    return [k.scheduled(items=op.dest.type.size, cost=op.dest.type.size * _CYCLES_PER_POWER)]

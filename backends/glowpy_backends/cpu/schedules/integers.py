"""Elementwise integer instructions that no loop-IR body can express, so that they do not fuse."""

from __future__ import annotations

from glowpy.ir.generated import ConvertTo, ElementPow
from glowpy.types import dims
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import PIECE, KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Type, cast, equal, reduce, select

_SMALL_EXPONENT_BITS = 6
_CYCLES_PER_POWER = 3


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
    for span in k.pieces(size, target.lanes):
        dest[span] = cast(src[span] << spare_bits >> spare_bits, result)
    return [k.scheduled(items=dims.ceil_div(size, PIECE), cost=2 * size // target.lanes)]


@schedule(ElementPow)
def power(op: ElementPow, target: Target) -> list[Scheduled] | None:
    """By repeated squaring. As an unsigned number, a negative exponent keeps its parity."""
    element = number_type(op.dest.type.kind)
    if element is None or element.is_float:
        return None
    k = KernelBuilder(op, sizes=())
    dest, lhs, rhs = k.operand("dest", op.dest), k.operand("lhs", op.lhs), k.operand("rhs", op.rhs)
    size = k.argument("size", op.dest.type.size)
    result, square, pending = (
        k.allocate(name, element.with_lanes(target.lanes))
        for name in ("result", "square", "pending")
    )
    for span in k.pieces(size, target.lanes):
        base, exponent = k.let("base", lhs[span]), k.let("exponent", rhs[span])
        is_small = reduce("and", equal(exponent >> _SMALL_EXPONENT_BITS, 0))
        result[0], square[0], pending[0] = 1, base, exponent
        for _ in k.range(
            "bit", k.as_index("bits", select(is_small, _SMALL_EXPONENT_BITS, element.bits))
        ):
            result[0] *= select(pending[0] & 1, square[0], 1)
            square[0] *= square[0]
            pending[0] >>= 1
        dest[span] = select((exponent < 0) & ~equal(abs(base), 1), 0, result[0])
    return [k.scheduled(items=dims.ceil_div(size, PIECE), cost=size * _CYCLES_PER_POWER)]

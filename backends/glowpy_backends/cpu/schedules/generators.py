"""Tensors that are made from no input tensor: ranges and random numbers."""

from __future__ import annotations

from glowpy.ir.generated import Iota, RandomUniform
from glowpy.types import dims
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import PIECE, KernelBuilder, Scheduled, is_tiny
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F64, bit_cast, cast
from glowpy_backends.loops.expressions import index, ramp
from glowpy_backends.loops.types import U64

# SplitMix64, which the instruction's definition names.
_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_BITS_OF_ONE = 0x3FF << 52
_CYCLES_PER_DRAW = 2


@schedule(Iota)
def iota(op: Iota, target: Target) -> list[Scheduled] | None:
    if (element := number_type(op.dest.type.kind)) is None:
        return None
    k = KernelBuilder(op, sizes=())
    dest = k.operand("dest", op.dest)
    size = k.argument("size", op.dest.type.size)
    for span in k.pieces(size, 1 if is_tiny(op.dest.type.size) else target.lanes):
        dest[span] = cast(ramp(index(span.start), span.lanes), element)
    return [k.scheduled(items=dims.ceil_div(size, PIECE), cost=2 * size // target.lanes)]


@schedule(RandomUniform)
def random_uniform(op: RandomUniform, target: Target) -> list[Scheduled]:
    """The generator is a counter, so draws are independent. A second kernel advances it."""
    k = KernelBuilder(op, sizes=())
    dest, generator = k.operand("dest", op.dest), k.operand("generator", op.generator)
    count = k.argument("count", op.dest.type.size)
    for span in k.pieces(count, target.lanes):
        word = generator[0] + ramp(cast(index(span.start + 1), U64), span.lanes) * _INCREMENT
        for shift, multiplier in _ROUNDS:
            word = (word ^ (word >> shift)) * multiplier
        # From 1 to 2, and then to the middle of one of 2^52 equal cells below 1, which is exact.
        dest[span] = bit_cast((word ^ (word >> 31)) >> 12 | _BITS_OF_ONE, F64) - (1 - 2.0**-53)
    return [k.scheduled(dims.ceil_div(count, PIECE), count * _CYCLES_PER_DRAW), _advance(op)]


def _advance(op: RandomUniform) -> Scheduled:
    k = KernelBuilder(op, sizes=(), name="advance")
    generator, count = k.operand("generator", op.generator), k.argument("count", op.dest.type.size)
    generator[0] += cast(index(count), U64) * _INCREMENT
    return k.scheduled(items=1, cost=1)

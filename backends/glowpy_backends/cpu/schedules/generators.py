"""Tensors that are made from no input tensor: ranges and random numbers."""

from __future__ import annotations

from glowpy.ir.generated import Iota, RandomUniform
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F64, cast
from glowpy_backends.loops.expressions import index

# SplitMix64, which the instruction's definition names.
_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_CYCLES_PER_DRAW = 5


@schedule(Iota)
def iota(op: Iota, target: Target) -> list[Scheduled] | None:
    if (element := number_type(op.dest.type.kind)) is None:
        return None
    k = KernelBuilder(op, sizes=())
    dest = k.operand("dest", op.dest)
    for position in k.items():
        dest[position] = cast(index(position), element)
    return [k.scheduled(items=op.dest.type.size, cost=op.dest.type.size)]


@schedule(RandomUniform)
def random_uniform(op: RandomUniform, target: Target) -> list[Scheduled]:
    k = KernelBuilder(op, sizes=())
    dest, generator = k.operand("dest", op.dest), k.operand("generator", op.generator)
    count, state = k.argument("count", op.dest.type.size), k.allocate("state", generator.element)
    for _ in k.items():
        state[0] = generator[0]
        for position in k.range("position", count):
            state[0] = word = k.let("word", state[0] + _INCREMENT)
            for shift, multiplier in _ROUNDS:
                word = (word ^ (word >> shift)) * multiplier
            # The middle of one of 2^52 equal cells, which a float64 holds exactly.
            dest[position] = (cast((word ^ (word >> 31)) >> 12, F64) + 0.5) * 2.0**-52
        generator[0] = state[0]
    return [k.scheduled(items=1, cost=count * _CYCLES_PER_DRAW)]

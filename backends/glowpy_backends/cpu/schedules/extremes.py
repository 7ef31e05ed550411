"""The position of the largest or the smallest element along an axis."""

from __future__ import annotations

import math
from functools import partial

from glowpy.ir.generated import ArgMax, ArgMin
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.lines import Row, Rows, Strips, along_axis, identity
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    I32,
    I64,
    Buffer,
    Expr,
    Span,
    Type,
    cast,
    constant,
    equal,
    index,
    select,
)
from glowpy_backends.loops.nodes import BinaryOp

_CYCLES_PER_VECTOR = 4


@schedule(ArgMax, ArgMin)
def arg_extreme(op: ArgMax | ArgMin, target: Target) -> list[Scheduled] | None:
    if number_type(op.src.type.kind) is None:
        return None
    how: BinaryOp = "max" if isinstance(op, ArgMax) else "min"
    is_short = dims.provably_at_most(op.src.type.shape[op.axis], I32.limits[1] // 2)
    ways = (
        partial(way, op, how, I32 if is_short else I64, target) for way in (_by_rows, _by_strips)
    )
    return along_axis(op.src.type.shape, op.axis, *ways)


def _by_rows(op: ArgMax | ArgMin, how: BinaryOp, counter: Type, target: Target) -> Scheduled:
    k = KernelBuilder(op, sizes=())
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    for row in (rows := Rows.of(k, op.src.type.shape, op.axis, target)):
        x = row.input(src)
        row.store(dest, _first_place(row, x, row.extreme_number(how, x), counter))
    return k.scheduled(rows.items, op.src.type.size * _CYCLES_PER_VECTOR // target.lanes)


def _first_place(row: Row, x: Buffer, wanted: Expr, counter: Type) -> Expr:
    """It is 0 in a row of NaNs, where nothing is found."""
    nowhere = identity("min", counter)

    def places(span: Span) -> Expr:
        return select(equal(x[span], wanted), row.columns(span, counter), nowhere)

    first = row.reduce("min", counter, places)
    return select(first < nowhere, first, 0)


def _by_strips(op: ArgMax | ArgMin, how: BinaryOp, counter: Type, target: Target) -> Scheduled:
    k = KernelBuilder(op, sizes=())
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)

    def step(span: Span, position: Dim, best: Expr, winner: Expr) -> list[Expr]:
        x = k.let("x", src[span])
        # A NaN never wins, and anything else wins against one.
        wins = equal(x, x) & ~(x <= best if how == "max" else x >= best)
        return [select(wins, x, best), select(wins, cast(index(position), counter), winner)]

    def finish(span: Span, best: Expr, winner: Expr) -> None:
        dest[span] = cast(winner, dest.element)

    worst = constant(math.nan, src.element) if src.element.is_float else identity(how, src.element)
    strips = Strips(k, op.src.type.shape, op.axis, target)
    strips.fold([worst, constant(0, counter)], step, finish)
    return k.scheduled(strips.items, strips.steps * _CYCLES_PER_VECTOR)

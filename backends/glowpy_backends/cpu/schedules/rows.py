"""Softmax and layer normalization: a few vector passes over each row, while it is in cache."""

from __future__ import annotations

from glowpy.ir.generated import LayerNormalization, LogSoftMax, SoftMax
from glowpy.types import dims
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.lines import Row, Rows
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.cpu.vector_math.exponentials import exp_of_negative, log1p
from glowpy_backends.loops import Buffer, Expr, Span, cast, equal, fma, index, select, unary

_FLOATS = (ElemKind.FLOAT32, ElemKind.FLOAT64)


@schedule(SoftMax, LogSoftMax)
def soft_max(op: SoftMax | LogSoftMax, target: Target) -> Scheduled | None:
    if op.src.type.kind not in _FLOATS:
        return None
    k, (*leading, last) = KernelBuilder(op, sizes=()), op.src.type.shape
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    normalize = _probabilities if isinstance(op, SoftMax) else _log_probabilities
    for row in (rows := Rows(k, (dims.product(leading),), k.size("width", last), target)):
        x = row.input(src)
        # A NaN spoils the sum in any case.
        normalize(k, row, x, row.output(dest), peak=row.extreme_number("max", x))
    return k.scheduled(rows.items, cost=op.src.type.size * 20 // target.lanes)


def _probabilities(k: KernelBuilder, row: Row, x: Buffer, y: Buffer, peak: Expr) -> None:
    def power(span: Span) -> Expr:
        y[span] = stored = k.let("power", exp_of_negative(x[span] - peak))
        return stored

    factor = k.let("factor", 1.0 / row.reduce("add", x.element, power))
    for span in row.spans():
        y[span] *= factor


def _log_probabilities(k: KernelBuilder, row: Row, x: Buffer, y: Buffer, peak: Expr) -> None:
    def terms(span: Span) -> list[Expr]:
        is_peak = equal(drop := k.let("drop", x[span] - peak), 0.0)
        return [is_peak, select(is_peak, 0.0, exp_of_negative(drop))]

    # Summed apart from the peak's own 1, terms that are all tiny keep their digits.
    peaks, others = row.reduce_together("add", x.element, terms, count=2)
    log_total = k.let("log_total", log1p(others + (peaks - 1.0)))
    for span in row.spans():
        y[span] = x[span] - peak - log_total


@schedule(LayerNormalization)
def layer_normalization(op: LayerNormalization, target: Target) -> Scheduled | None:
    if op.src.type.kind not in _FLOATS:
        return None
    k, leading = KernelBuilder(op, sizes=()), op.src.type.rank - op.scale.type.rank
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    scale, bias = k.operand("scale", op.scale), k.operand("bias", op.bias)
    width = k.size("width", op.scale.type.size)
    for row in (rows := Rows(k, (dims.product(op.src.type.shape[:leading]),), width, target)):
        x, y = row.input(src), row.output(dest)
        gains, offsets = row.shared(scale), row.shared(bias)
        mean, variance = _moments(k, row, x, count=cast(index(width), x.element))
        factor = k.let("factor", 1.0 / unary("sqrt", variance + op.epsilon))
        for span in row.spans():
            y[span] = fma((x[span] - mean) * factor, gains[span], offsets[span])
    return k.scheduled(rows.items, cost=op.src.type.size * 10 // target.lanes)


def _moments(k: KernelBuilder, row: Row, x: Buffer, count: Expr) -> tuple[Expr, Expr]:
    mean = k.let("mean", row.reduce("add", x.element, x.__getitem__) / count)
    # Squaring after centring keeps the variance of values that lie far from zero.
    squares = row.reduce("add", x.element, lambda span: (x[span] - mean) * (x[span] - mean))
    return mean, squares / count

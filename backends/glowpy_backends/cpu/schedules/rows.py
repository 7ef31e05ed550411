"""Softmax and layer normalization: a few vector passes over each row, while it is in cache."""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.ir.generated import LayerNormalization, LogSoftMax, SoftMax
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu import vector_math
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.reductions import Reduction
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, Buffer, Expr, cast, equal, fma, select, unary
from glowpy_backends.loops.expressions import index
from glowpy_backends.loops.nodes import BinaryOp


@schedule(SoftMax)
def soft_max(op: SoftMax, target: Target) -> list[Scheduled] | None:
    if op.src.type.kind is not ElemKind.FLOAT32:
        return None
    k = KernelBuilder(op, sizes=())
    width = k.size("width", op.src.type.shape[-1])
    for x, y, peak in _rows_with_peaks(k, op, width, target):
        total = _reduction(k, "add", target)
        for span in k.spans("vector", width, _lanes(target)):
            y[span] = power = k.let("power", vector_math.exp(x[span] - peak))
            total.add(span, power)
        factor = k.let("factor", 1.0 / total.result)
        for span in k.spans("vector", width, _lanes(target)):
            y[span] *= factor
    return [_by_rows(k, op, target)]


@schedule(LogSoftMax)
def log_soft_max(op: LogSoftMax, target: Target) -> list[Scheduled] | None:
    if op.src.type.kind is not ElemKind.FLOAT32:
        return None
    k = KernelBuilder(op, sizes=())
    width = k.size("width", op.src.type.shape[-1])
    for x, y, peak in _rows_with_peaks(k, op, width, target):
        # Summed apart from the peak's own 1, terms that are all tiny keep their digits.
        peaks, others = _reduction(k, "add", target), _reduction(k, "add", target)
        for span in k.spans("vector", width, _lanes(target)):
            is_peak = equal(x[span] - peak, 0.0)
            peaks.add(span, cast(is_peak, F32))
            others.add(span, select(is_peak, 0.0, vector_math.exp(x[span] - peak)))
        log_total = k.let("log_total", vector_math.log1p(others.result + (peaks.result - 1.0)))
        for span in k.spans("vector", width, _lanes(target)):
            y[span] = x[span] - peak - log_total
    return [_by_rows(k, op, target)]


def _rows_with_peaks(
    k: KernelBuilder, op: SoftMax | LogSoftMax, width: Dim, target: Target
) -> Iterator[tuple[Buffer, Buffer, Expr]]:
    """The loop over rows. It yields a row, its result, and its largest element."""
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    for item in k.items():
        row, largest = src + item * width, _reduction(k, "max", target)
        for span in k.spans("vector", width, _lanes(target)):
            largest.add(span, row[span])
        yield row, dest + item * width, k.let("peak", largest.result)


def _by_rows(k: KernelBuilder, op: SoftMax | LogSoftMax, target: Target) -> Scheduled:
    rows = dims.product(op.src.type.shape[:-1])
    return k.scheduled(items=rows, cost=op.src.type.size * 20 // target.lanes)


@schedule(LayerNormalization)
def layer_normalization(op: LayerNormalization, target: Target) -> list[Scheduled] | None:
    if op.src.type.kind is not ElemKind.FLOAT32:
        return None
    k = KernelBuilder(op, sizes=())
    dest, src = k.operand("dest", op.dest), k.operand("src", op.src)
    scale, bias = k.operand("scale", op.scale), k.operand("bias", op.bias)
    width = k.size("width", op.scale.type.size)
    rows = dims.product(op.src.type.shape[: op.src.type.rank - op.scale.type.rank])
    count = cast(index(width), F32)
    for item in k.items():
        x, y = src + item * width, dest + item * width
        total, squares = _reduction(k, "add", target), _reduction(k, "add", target)
        for span in k.spans("vector", width, _lanes(target)):
            total.add(span, x[span])
        mean = k.let("mean", total.result / count)
        # Squaring after centring keeps the variance of values that lie far from zero.
        for span in k.spans("vector", width, _lanes(target)):
            squares.add(span, (x[span] - mean) * (x[span] - mean))
        factor = k.let("factor", 1.0 / unary("sqrt", squares.result / count + op.epsilon))
        for span in k.spans("vector", width, _lanes(target)):
            y[span] = fma((x[span] - mean) * factor, scale[span], bias[span])
    return [k.scheduled(items=rows, cost=op.src.type.size * 10 // target.lanes)]


def _reduction(k: KernelBuilder, op: BinaryOp, target: Target) -> Reduction:
    return Reduction(k, op, F32.with_lanes(_lanes(target)))


def _lanes(target: Target) -> int:
    """Two vectors at once, or each step of a reduction would wait for the one before."""
    return 2 * target.lanes

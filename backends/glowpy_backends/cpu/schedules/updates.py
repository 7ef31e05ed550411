"""Optimisers' updates, each in one pass over a weight, and the check that comes before them."""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.ir.generated import AdamUpdate, CheckFinite, SGDUpdate
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.schedules.kernel_builder import PIECE, KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, Expr, cast, fma, intrinsic, maximum, unary
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import index, reduce
from glowpy_backends.loops.types import F64, I32

_MAGNITUDE_BITS, _INFINITY_BITS = 0x7FFFFFFF, 0x7F800000


@schedule(SGDUpdate)
def sgd(op: SGDUpdate, target: Target) -> list[Scheduled] | None:
    if op.weights.type.kind is not ElemKind.FLOAT32:
        return None
    k = KernelBuilder(op)
    weights, rate = k.operand("weights", op.weights), k.operand("rate", op.rate)[0]
    velocity = op.velocity and k.operand("velocity", op.velocity)
    backwards = k.let("backwards", cast(-rate, F32))
    for span, grad in _gradients(k, op, target):
        direction = fma(weights[span], op.weight_decay, grad) if op.weight_decay else grad
        if velocity:
            velocity[span] = direction = k.let(
                "velocity", fma(velocity[span], op.momentum, direction)
            )
        weights[span] = fma(backwards, direction, weights[span])
    return [_scheduled(k, op, target, cycles_per_vector=6)]


@schedule(AdamUpdate)
def adam(op: AdamUpdate, target: Target) -> list[Scheduled] | None:
    if op.weights.type.kind is not ElemKind.FLOAT32:
        return None
    k = KernelBuilder(op)
    weights, rate = k.operand("weights", op.weights), k.operand("rate", op.rate)[0]
    means, squares = k.operand("means", op.mean), k.operand("squares", op.square)
    step = cast(k.operand("step", op.step)[0], F64)
    mean_share, square_share = (1.0 - intrinsic("pow", beta, step) for beta in (op.beta1, op.beta2))
    backwards = k.let("backwards", cast(-rate / mean_share, F32))
    correction = k.let("correction", cast(1.0 / unary("sqrt", square_share), F32))
    kept = k.let("kept", cast(1.0 - rate * (op.weight_decay if op.decoupled else 0.0), F32))
    for span, grad in _gradients(k, op, target):
        if op.weight_decay and not op.decoupled:
            grad = k.let("decayed", fma(weights[span], op.weight_decay, grad))
        means[span] = mean = k.let("mean", fma(means[span], op.beta1, grad * (1 - op.beta1)))
        square = k.let("square", fma(squares[span], op.beta2, grad * (1 - op.beta2) * grad))
        squares[span] = square
        direction = mean / fma(unary("sqrt", square), correction, op.epsilon)
        weights[span] = fma(backwards, direction, weights[span] * kept)
    return [_scheduled(k, op, target, cycles_per_vector=24)]


@schedule(CheckFinite)
def check_finite(op: CheckFinite, target: Target) -> list[Scheduled] | None:
    """As integers, the magnitudes of infinity and of the NaNs are above all others."""
    if op.src.type.kind is not ElemKind.FLOAT32:
        return None
    k, size = KernelBuilder(op), op.src.type.size
    bits, largest = (
        k.operand("bits", op.src, I32),
        k.allocate("largest", I32.with_lanes(target.lanes)),
    )
    largest[0] = 0
    for span in _pieces(k, size, target):
        largest[0] = maximum(largest[0], bits[span] & _MAGNITUDE_BITS)
    k.require(reduce("max", largest[0]) < _INFINITY_BITS, "this is not finite")
    return [k.scheduled(dims.ceil_div(size, PIECE), cost=2 * size // target.lanes)]


def _gradients(
    k: KernelBuilder, op: SGDUpdate | AdamUpdate, target: Target
) -> Iterator[tuple[Span, Expr]]:
    """Yields each vector of Grad with its place in Weights."""
    grad = k.operand("grad", op.grad)
    if op.rows is None:
        yield from (
            (span, k.let("grad", grad[span])) for span in _pieces(k, op.grad.type.size, target)
        )
        return
    rows, (count, *row_shape) = k.operand("rows", op.rows), op.weights.type.shape
    width = dims.product(row_shape)
    for position in k.range("position", op.rows.type.size):
        row = k.let("row", rows[position])
        k.require(row < index(count), "an index is out of range")
        with k.when(row >= 0):
            start = k.as_index("chosen", row) * width
            for span in k.spans("vector", width, target.lanes):
                yield span + start, k.let("grad", grad[span + position * width])


def _pieces(k: KernelBuilder, size: Dim, target: Target) -> Iterator[Span]:
    start = k.begin * PIECE
    length = k.let_index("length", dims.minimum(k.end * PIECE, size) - start)
    return (span + start for span in k.spans("vector", length, target.lanes))


def _scheduled(
    k: KernelBuilder, op: SGDUpdate | AdamUpdate, target: Target, cycles_per_vector: int
) -> Scheduled:
    """Rows may repeat, so they are one work item.

    Averages decay towards zero, and counting the multiplications keeps subnormals out of them.
    """
    size = op.grad.type.size
    items = dims.ceil_div(size, PIECE) if op.rows is None else 1
    return k.scheduled(
        items,
        cost=size * cycles_per_vector // target.lanes,
        multiply_adds=size,
        flushes_subnormals=True,
    )

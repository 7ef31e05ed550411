"""One step of an optimizer. After the rate and the step's number, the inputs come in equal groups:
the tensors, their gradients, and each kind of state."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind


@imports("ai.onnx.preview.training.Adagrad")
def adagrad(
    g: OnnxBuilder,
    rate: Value,
    step: Value,
    *tensors: Value,
    decay_factor: float = 0.0,
    epsilon: float = 1e-6,
    norm_coefficient: float = 0.0,
) -> list[Value]:
    decayed = _scalar(g, rate) / (_scalar(g, step) * decay_factor + 1)

    def update(x: Term, gradient: Term, squares: Term) -> Sequence[Term]:
        squares += gradient * gradient
        return x - _like(decayed, x) * gradient / (squares.apply(g.element_sqrt) + epsilon), squares

    return _updated(g, tensors, 3, norm_coefficient, update)


@imports("ai.onnx.preview.training.Adam")
def adam(
    g: OnnxBuilder,
    rate: Value,
    step: Value,
    *tensors: Value,
    alpha: float = 0.9,
    beta: float = 0.999,
    epsilon: float = 1e-6,
    norm_coefficient: float = 0.0,
    norm_coefficient_post: float = 0.0,
) -> list[Value]:
    count = _scalar(g, step)
    first, second = (1 - Term(g, g.full_like(count.value, base)) ** count for base in (alpha, beta))
    corrected = _scalar(g, rate) * (second.apply(g.element_sqrt) / first).where(count > 0, 1)

    def update(x: Term, gradient: Term, mean: Term, squares: Term) -> Sequence[Term]:
        mean = mean * alpha + gradient * (1 - alpha)
        squares = squares * beta + gradient * gradient * (1 - beta)
        moved = x - _like(corrected, x) * mean / (squares.apply(g.element_sqrt) + epsilon)
        return moved * (1 - norm_coefficient_post), mean, squares

    return _updated(g, tensors, 4, norm_coefficient, update)


@imports("ai.onnx.preview.training.Momentum")
def momentum(
    g: OnnxBuilder,
    rate: Value,
    step: Value,
    *tensors: Value,
    alpha: float,
    beta: float,
    mode: Literal["standard", "nesterov"],
    norm_coefficient: float,
) -> list[Value]:
    count = _scalar(g, step)
    weight = Term(g, g.full_like(count.value, beta)).where(count > 0, 1)

    def update(x: Term, gradient: Term, velocity: Term) -> Sequence[Term]:
        velocity = velocity * alpha + _like(weight, x) * gradient
        direction = gradient + velocity * alpha if mode == "nesterov" else velocity
        return x - _like(_scalar(g, rate), x) * direction, velocity

    return _updated(g, tensors, 3, norm_coefficient, update)


def _updated(
    g: OnnxBuilder,
    tensors: Sequence[Value],
    groups: int,
    decay: float,
    update: Callable[..., Sequence[Term]],
) -> list[Value]:
    """The new tensors, and then each kind of new state."""
    count, rest = divmod(len(tensors), groups)
    if rest or not count:
        raise GlowError(f"it needs {groups} inputs for each tensor, but has {len(tensors)} in all")
    results = []
    for first in range(count):
        x, gradient, *states = (Term(g, tensor) for tensor in tensors[first::count])
        results.append(update(x, gradient + x * decay, *states))
    return [term.value for group in zip(*results, strict=True) for term in group]


def _scalar(g: OnnxBuilder, x: Value) -> Term:
    return Term(g, x).reshape().cast(ElemKind.FLOAT64)


def _like(factor: Term, x: Term) -> Term:
    return factor.cast(x.value.type.kind)

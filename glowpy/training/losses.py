"""Losses. Each is called with a graph builder, and adds an input for its labels or targets."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from glowpy.errors import GlowError, unknown
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.graph.terms import Term
from glowpy.ir.operators import lending
from glowpy.ir.value import Value
from glowpy.training.differentiation import check_loss
from glowpy.types.conditions import Condition
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

LOSS = "loss"

Loss: TypeAlias = str | Callable[[Builder], Value]
"""The name of an output that is the loss, or a function that builds it."""


@dataclass(frozen=True)
class CrossEntropy:
    """The mean of `-log(softmax(output)[label])`, where the last axis of `output` has the classes.

    `labels` names an int64 input with the other axes. A label that equals `ignore` takes no part.
    """

    output: str
    _: KW_ONLY
    labels: str = "labels"
    ignore: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.ignore, numbers.Integral | None):
            raise GlowError(f"ignore must be a label, not {self.ignore!r}")

    def __call__(self, g: Builder) -> Value:
        logits = _output(g, self.output)
        if logits.type.rank == 0:
            raise GlowError(f"the output {self.output!r} is {logits.type}, so it has no classes")
        labels = Term(
            g, _target_input(g, self.labels, TensorType(ElemKind.INT64, logits.type.shape[:-1]))
        )
        if self.ignore is None:
            return _mean(_negative_log_likelihoods(g, logits, labels))
        is_counted = labels.equals(self.ignore).apply(g.element_not)
        losses = _negative_log_likelihoods(g, logits, labels.where(is_counted, 0)).where(
            is_counted, 0
        )
        return g.element_div(_total(losses), _total(is_counted.cast(logits.type.kind)))


@dataclass(frozen=True)
class SquaredError:
    """The mean of `(output - target) ** 2`. `targets` names an input of the output's type."""

    output: str
    _: KW_ONLY
    targets: str = "targets"

    def __call__(self, g: Builder) -> Value:
        output = _output(g, self.output)
        error = Term(g, output) - Term(g, _target_input(g, self.targets, output.type))
        return _mean(error * error)


def needed_outputs(loss: Loss) -> list[str] | None:
    """The outputs that the loss reads, or None if it may read any."""
    if isinstance(loss, CrossEntropy | SquaredError):
        return [loss.output]
    return [loss] if isinstance(loss, str) else None


def with_loss(graph: Graph, loss: Loss) -> Graph:
    """Modify `graph` so that the loss is its only output."""
    g, known = Builder(graph), graph.held()
    g.origin = LOSS
    if not isinstance(loss, str) and (not callable(loss) or isinstance(loss, type)):
        hint = 'write CrossEntropy("logits"), an output\'s name, or a function of a graph builder'
        raise GlowError(f"{loss!r} is no loss", hint=hint)
    with lending(g):
        value = _output(g, loss) if isinstance(loss, str) else loss(g)
    check_loss(value)
    is_half = value.type.kind.itemsize < 4
    graph.outputs = {LOSS: Term(g, value).cast(ElemKind.FLOAT32).value if is_half else value}
    for state in set(graph.states()).difference(known, graph.starts_as.values()):
        hint = "build it into the model, and only the loss here"
        raise GlowError(f"the new state {state} would not be trained", "the loss", hint)
    return graph


def _output(g: Builder, name: str) -> Value:
    if name not in g.graph.outputs:
        raise unknown("output", name, g.graph.outputs, "the loss")
    if not (output := g.graph.outputs[name]).type.kind.is_float:
        raise GlowError(f"the output {name!r} is {output.type}, and not of floats", "the loss")
    return output


def _negative_log_likelihoods(g: Builder, logits: Value, labels: Term) -> Term:
    """Uses log-softmax, so that the loss of a confident mistake stays finite."""
    *shape, classes = logits.type.shape
    g.check_labels(labels.value, classes=classes)
    columns = labels.reshape(*shape, 1).value
    chosen = g.gather_elements(g.log_soft_max(logits), columns, dim=len(shape))
    return -Term(g, chosen).reshape(*shape)


def _target_input(g: Builder, name: str, type: TensorType) -> Value:
    """The input for labels or targets. It has its own symbols: the output's may vary by plan."""
    own = type.with_shape(f"{name}.{axis}" for axis in range(type.rank))
    targets = g.graph.inputs.get(name) or g.input(name, own)
    problem = f"the input {name!r} must be {type}"
    if (targets.type.kind, targets.type.rank) != (type.kind, type.rank):
        raise GlowError(f"{problem}, and not {targets.type}", "the loss")
    for size, wanted in zip(targets.type.shape, type.shape, strict=True):
        g.require(Condition(size, "==", wanted), problem)
    return g.reshape(targets, type.shape)


def _total(terms: Term) -> Value:
    return terms.reshape(terms.value.type.size).sum(0).value


def _mean(terms: Term) -> Value:
    return terms.reshape(terms.value.type.size).mean(0).value

"""Optimisers: their settings, and the instruction that updates one weight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from glowpy.ir.generated import AdamUpdate, SGDUpdate
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arguments import check_number


@dataclass(frozen=True)
class Update:
    """The buffers that the update of one weight works on."""

    weights: Value
    grad: Value
    rows: Value | None
    rate: Value
    step: Value
    slots: Sequence[Value]
    """What the optimiser keeps for this weight."""


@dataclass(frozen=True)
class SGD:
    """Gradient descent, with momentum and weight decay as PyTorch defines them.

    With `sparse`, a step leaves alone the rows of an embedding table that it did not use.
    """

    learning_rate: float
    _: KW_ONLY
    momentum: float = 0.0
    weight_decay: float = 0.0
    sparse: bool = True

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, at_least=0)
        check_number("momentum", self.momentum, at_least=0, below=1)
        check_number("weight_decay", self.weight_decay, at_least=0)

    @property
    def _slots(self) -> Sequence[str]:
        return ["velocity"] if self.momentum else []

    def _instruction(self, u: Update) -> Instruction:
        return SGDUpdate(
            *(u.weights, u.grad, u.rate, *u.slots),
            rows=u.rows,
            momentum=self.momentum,
            weight_decay=self.weight_decay,
        )


@dataclass(frozen=True)
class Adam:
    """Adam as PyTorch defines it, or AdamW if `decoupled`. `sparse` is as in SGD."""

    learning_rate: float = 1e-3
    _: KW_ONLY
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    decoupled: bool = False
    sparse: bool = True

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, at_least=0)
        check_number("beta1", self.beta1, at_least=0, below=1)
        check_number("beta2", self.beta2, at_least=0, below=1)
        # Where a gradient has always been zero, epsilon is all of the divisor.
        check_number("epsilon", self.epsilon, at_least=1e-37)
        check_number("weight_decay", self.weight_decay, at_least=0)

    @property
    def _slots(self) -> Sequence[str]:
        return ["mean", "square"]

    def _instruction(self, u: Update) -> Instruction:
        return AdamUpdate(
            *(u.weights, u.grad, u.rate, u.step, *u.slots),
            rows=u.rows,
            beta1=self.beta1,
            beta2=self.beta2,
            epsilon=self.epsilon,
            weight_decay=self.weight_decay,
            decoupled=self.decoupled,
        )


Optimizer: TypeAlias = SGD | Adam

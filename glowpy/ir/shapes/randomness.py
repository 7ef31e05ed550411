"""Shape rules for random sampling."""

from __future__ import annotations

import math

from glowpy.ir.checker import Checker
from glowpy.ir.generated.randomness import GaussianFill, Multinomial, RandomUniform
from glowpy.ir.shapes import shaped
from glowpy.types.tensors import TensorType


def random_uniform(op: RandomUniform, check: Checker) -> list[TensorType]:
    check.rank(op.generator, 0)
    return [op.dest.type, op.generator.type]


def multinomial(op: Multinomial, check: Checker) -> list[TensorType]:
    batch, classes = check.rank(op.logits, 2)
    _, samples = check.rank(op.draws, 2)
    check.shape(op.draws, (batch, samples))
    return [TensorType("int64", (batch, samples)), TensorType("float64", [classes])]


def gaussian_fill(op: GaussianFill, check: Checker) -> TensorType:
    check.that(math.isfinite(op.seed), "Seed must be finite")
    check.that(op.scale >= 0, "Scale is a standard deviation, so it must be 0 or more")
    return shaped(op.dest, TensorType("float16", ()), op.input.type.shape)

"""Random numbers, which are new in every call."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence

import numpy as np

from glowpy.graph.arrays.slicing import take
from glowpy.importer.builder import GuardedBuilder
from glowpy.ir.value import Storage, Value
from glowpy.support.arrays import SeedArray
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType


def uniform_draws(g: GuardedBuilder, shape: Sequence[Dim], key: str | None = None) -> Value:
    """Between 0 and 1, in float64, from a generator of their own. A key seeds it."""
    word = np.array(random.Random(key).getrandbits(64), np.uint64).view(SeedArray)
    word.seed = key
    generator = Value(f"{g.origin}.generator", TensorType("uint64", ()), Storage.STATE, word)
    draws, _ = g.random_uniform(generator, TensorType("float64", shape))
    return draws


def standard_normal(g: GuardedBuilder, pairs: Value, shape: Sequence[Dim]) -> Value:
    """The Box-Muller transform of two rows of uniform draws."""
    u, v = (g.reshape(take(g, pairs, {0: (row, 1, 1)}), shape) for row in range(2))
    radius = g.element_sqrt(g.element_mul(g.element_log(u), g.full_like(u, -2)))
    return g.element_mul(radius, g.element_cos(g.element_mul(v, g.full_like(v, math.tau))))

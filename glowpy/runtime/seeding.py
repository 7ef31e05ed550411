"""Seeds for the random operators."""

from __future__ import annotations

import random

_default_seeds: random.Random | None = None


def set_default_seed(seed: int) -> None:
    """Make repeatable the operators without a seed, in the stages that are compiled from now on."""
    global _default_seeds
    _default_seeds = random.Random(seed)


def generator_for(seed: str | None) -> random.Random:
    if seed is None and _default_seeds is not None:
        return random.Random(_default_seeds.getrandbits(64))
    return random.Random(seed)

"""The random instructions, which are plain functions of a generator or of draws."""

import numpy as np
from scipy.special import softmax

from glowpy.testing.harness import FLOATS, Case, Draw


def split_mix(generator, shape):
    """In Python's integers, from the count of steps."""
    words = int(generator) + 0x9E3779B97F4A7C15 * np.arange(np.prod(shape) + 1).astype(object)
    mixed = words[1:] % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ mixed >> shift) * factor % 2**64
    draws = (2 * (mixed >> 12) + 1) / 2**53
    return draws.astype(np.float64).reshape(shape), np.uint64(words[-1] % 2**64)


def uniform(label, start, shape):
    return Case(
        "RandomUniform",
        {"generator": np.array(start, np.uint64)},
        lambda generator: split_mix(generator, shape),
        kinds=("float64",),
        free_shapes=("dest",),
        label=label,
    )


def classes(logits, draws):
    cumulative = softmax(logits, axis=1).cumsum(axis=1)
    return (cumulative[:, None, :] < draws[:, :, None]).sum(axis=2)


def multinomial(label, logits, draws, kinds=("float32",)):
    inputs = {"logits": logits, "draws": draws}
    return Case("Multinomial", inputs, classes, {}, kinds, {"dest": "int64"}, label=label)


CASES = [
    # Only a distribution without spread has one right answer.
    Case(
        "GaussianFill",
        {"input": Draw((3, 7), "int32")},
        lambda x: np.full(x.shape, -1.3),
        {"mean": -1.3, "scale": 0, "seed": 5},
        FLOATS,
        free_kinds=("input",),
    ),
    uniform("", 1234567, (3, 5)),
    uniform("wraps", 2**64 - 1, (4,)),
    uniform("empty", 5, (0,)),
    multinomial("", (3, 11), Draw((3, 20), "float64", 0, 1), FLOATS),
    multinomial(
        "impossible-classes",
        Draw(values=[[-np.inf, 900, -np.inf, 900, -np.inf]]),
        np.array([[2.0**-53, 0.5, 0.6, 1]]),
    ),
]

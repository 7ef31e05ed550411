"""The activations' gradients. The activations themselves are among the elementwise rows."""

import numpy as np

from glowpy.testing.derivatives import gradients
from glowpy.testing.harness import FLOATS, Case, Draw

AWAY_FROM_ZERO = np.arange(-10.5, 10).reshape(3, 7)


def relu(x):
    return np.maximum(x, 0)


CASES = [
    Case(
        "ReluGrad",
        {"dest": Draw(values=relu(AWAY_FROM_ZERO)), "dest_grad": (3, 7)},
        lambda dest, dest_grad: gradients(relu, dest_grad, AWAY_FROM_ZERO, step=0.25),
        kinds=FLOATS,
    ),
    Case(
        "ReluGrad",
        {
            "dest": Draw(values=[0, -0.0, np.nan, np.inf, 1]),
            "dest_grad": Draw(values=[np.nan, np.inf, 2, 3, np.nan]),
        },
        lambda dest, dest_grad: np.array([0, 0, 0, 3, np.nan]),
        label="edges",
    ),
]

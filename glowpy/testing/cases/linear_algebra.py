"""Determinants, against LAPACK's."""

import numpy as np

from glowpy.testing.harness import FLOATS, Case, Draw

MATRICES = {
    "swapped": Draw(values=[[0, 0, 2], [3, 0, 0], [0, 5, 0]]),
    "singular": Draw(values=[[0, 1, 2], [0, 3, 4], [0, 5, 7]]),
    "tiny-pivot": Draw(values=[[1e-30, 1, 1], [1, 1, 2], [1, 3, 1]]),
    "nan": Draw(values=[[1, 2], [np.nan, 3]]),
    "no-rows": (2, 0, 0),
    "no-batch": (0, 3, 3),
}

CASES = [
    Case("Determinant", {"src": (2, 3, 4, 4)}, np.linalg.det, kinds=FLOATS),
    *(Case("Determinant", {"src": x}, np.linalg.det, label=name) for name, x in MATRICES.items()),
]

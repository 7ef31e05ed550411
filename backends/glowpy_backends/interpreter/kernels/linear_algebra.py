"""Linear algebra."""

from __future__ import annotations

from glowpy.ir.generated import Determinant
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import View

_matrices = View(lambda op, shape: (dims.product(shape[:-2]), *shape[-2:]))


def _eliminate(matrix: Array, size: int) -> float:
    """Makes the row-major matrix triangular, and returns its determinant."""
    product = 1.0
    for k in range(size):
        best = k
        for i in range(k + 1, size):
            entry = matrix[i * size + k]
            if abs(entry) > abs(matrix[best * size + k]) or entry != entry:
                best = i
        pivot_row, best_row = matrix[k * size :], matrix[best * size :]
        for j in range(k, size):
            pivot_row[j], best_row[j] = best_row[j], pivot_row[j]
        product *= pivot_row[k] if best == k else -pivot_row[k]
        for i in range(k + 1, size):
            row = matrix[i * size :]
            factor = row[k] / pivot_row[k] if pivot_row[k] != 0 else 0.0
            for j in range(k + 1, size):
                row[j] -= factor * pivot_row[j]
    return product


@kernel(Determinant, src=_matrices)
def determinant(dest: Array, src: Array, reduced: Array) -> None:
    count, size, _ = src.shape
    for matrix in range(count):
        for i in range(size):
            for j in range(size):
                reduced[i * size + j] = src[matrix, i, j]
        dest[matrix] = _eliminate(reduced, size)

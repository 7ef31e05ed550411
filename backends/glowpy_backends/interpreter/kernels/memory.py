"""Filling a buffer."""

from __future__ import annotations

from glowpy.ir.generated import Splat
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar, as_stored
from glowpy_backends.interpreter.registry import AS_STORED, kernel


@kernel(
    Splat,
    when=lambda op: isinstance(op.value, int | float),
    keeps=AS_STORED,
    value=lambda op: as_stored(op.value, op.dest),
)
@kernel(Splat)
def splat(dest: Array, value: Scalar) -> None:
    for i in range(dest.size):
        dest[i] = value

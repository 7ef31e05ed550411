"""Sequences of numbers."""

from __future__ import annotations

from glowpy.ir.generated import Iota
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.registry import kernel


@kernel(Iota)
def iota(dest: Array) -> None:
    for i in range(dest.size):
        dest[i] = i

"""Indices from a tensor. A negative one counts from the end, and one out of range fails."""

from __future__ import annotations

from glowpy.types.dims import Dim
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder
from glowpy_backends.loops import I64, Expr, cast, index, reduce, select


def from_start(given: Expr, size: Dim) -> Expr:
    given = cast(given, I64)
    return select(given < 0, given + index(size), given)


def checked_indices(k: KernelBuilder, given: Expr, size: Dim) -> Expr:
    """Lanes that were not loaded are 0, which is in range if any index is."""
    picked = k.let("picked", from_start(given, size))
    k.require(reduce("and", (picked >= 0) & (picked < index(size))), "an index is out of range")
    return picked


def checked_index(k: KernelBuilder, given: Expr, size: Dim) -> Dim:
    return k.as_index("slice", checked_indices(k, given, size))

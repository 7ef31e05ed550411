"""Reads the scales or the offsets of packed weights."""

from __future__ import annotations

from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import HALVES
from glowpy_backends.cpu.halves import from_half
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, per_cache_line
from glowpy_backends.loops import F32, Expr, Span, cast


class BlockParameter:
    """`[..., panels, blocks, W]`, with a block for each `steps` steps of a sum.

    In a stack of matrices, `first_panel` is where the one at hand starts.
    """

    def __init__(self, k: KernelBuilder, value: Value, steps: int, first_panel: Dim = 0) -> None:
        self._k, self._type, self._steps = k, value.type, steps
        self._buffer, self._first_panel = k.operand("parameter", value), first_panel

    def vector(self, panel: Dim, step: Dim, column: Dim, lanes: int) -> Expr:
        stored, kind = self._buffer[Span(self._start(panel, step) + column, lanes)], self._type.kind
        return from_half(stored, kind) if kind in HALVES else cast(stored, F32)

    def prefetch(self, panel: Dim, step: Dim) -> None:
        for column in range(
            0, dims.evaluate(self._type.shape[-1], {}), per_cache_line(self._buffer)
        ):
            self._k.prefetch(self._buffer.address(self._start(panel, step) + column))

    def _start(self, panel: Dim, step: Dim) -> Dim:
        blocks, width = self._type.shape[-2:]
        return ((self._first_panel + panel) * blocks + step // self._steps) * width

"""Attention, spelled out, and the update of its cache."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.graph.lowering.attention import attention_weights, weighted_values
from glowpy.ir.generated import Attention, UpdateCache
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import HALVES
from glowpy_backends.interpreter.registry import AS_STORED, expands, kernel
from glowpy_backends.interpreter.views import whole


@expands(Attention)
def attention(g: Builder, op: Attention) -> Value | None:
    if op.key.type.kind in HALVES:
        return None  # Widened first, so that the result is rounded only once.
    return weighted_values(g, op, attention_weights(g, op))


@kernel(UpdateCache, view=whole, keeps=AS_STORED)
def update_cache(dest: Array, src: Array, starts: Array, length: int, clears_all: bool) -> None:
    batch, heads, rows, size = src.shape
    for entry in range(batch):
        start = starts[entry]
        if not 0 <= start <= length - rows:
            raise IndexError("a start is out of range")
        for head in range(heads):
            for row in range(start, dest.shape[2] if clears_all else length):
                for i in range(size):
                    dest[entry, head, row, i] = 0
            for row in range(rows):
                for i in range(size):
                    dest[entry, head, start + row, i] = src[entry, head, row, i]

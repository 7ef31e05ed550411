"""Attention, spelled out."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.graph.lowering.attention import attention_weights, weighted_values
from glowpy.ir.generated import Attention
from glowpy.ir.value import Value
from glowpy.types.kinds import HALVES
from glowpy_backends.interpreter.registry import expands


@expands(Attention)
def attention(g: Builder, op: Attention) -> Value | None:
    if op.query.type.kind in HALVES:
        return None  # Widened first, so that the result is rounded only once.
    return weighted_values(g, op, attention_weights(g, op))

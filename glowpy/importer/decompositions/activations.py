"""Activations that are composed of several instructions."""

from __future__ import annotations

from glowpy.importer.builder import GuardedBuilder
from glowpy.ir.value import Value


def where_negative(g: GuardedBuilder, x: Value, replacement: Value) -> Value:
    return g.element_select(g.element_cmp_lt(x, g.full_like(x, 0)), replacement, x)


def parametric_relu(g: GuardedBuilder, x: Value, slope: Value) -> Value:
    return where_negative(g, x, g.element_mul(x, g.broadcast_to(slope, x.type.shape)))


def elu(g: GuardedBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return where_negative(g, x, g.element_mul(g.element_expm1(x), g.full_like(x, alpha)))


def hard_sigmoid(g: GuardedBuilder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    line = g.element_add(g.element_mul(x, g.full_like(x, alpha)), g.full_like(x, beta))
    return g.clip(line, min=0, max=1)


def hard_swish(g: GuardedBuilder, x: Value) -> Value:
    return g.element_mul(x, hard_sigmoid(g, x, alpha=1 / 6))

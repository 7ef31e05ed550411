"""Activations, which are operators of their own or fused into others."""

from __future__ import annotations

from collections.abc import Callable

from glowpy.importer.decompositions import activations
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports, imports_table
from glowpy.ir.value import Value

ACTIVATIONS: dict[str, Callable[[TfliteBuilder, Value], Value]] = {
    "NONE": lambda g, x: x,
    "RELU": lambda g, x: g.relu(x),
    "RELU6": lambda g, x: _clipped(g, x, 0, 6),
    "RELU_N1_TO_1": lambda g, x: _clipped(g, x, -1, 1),
    "TANH": lambda g, x: g.tanh(x),
}
"""Those that can be fused."""
_OWN: dict[str, Callable[[TfliteBuilder, Value], Value]] = {
    **{name: function for name, function in ACTIVATIONS.items() if name != "NONE"},
    "RELU_0_TO_1": lambda g, x: _clipped(g, x, 0, 1),
    "LOGISTIC": lambda g, x: g.sigmoid(x),
    "ELU": activations.elu,
    "HARD_SWISH": activations.hard_swish,
    "LOG_SOFTMAX": lambda g, x: g.log_softmax(x),
}


def activated(g: TfliteBuilder, x: Value, activation: str) -> Value:
    return ACTIVATIONS[activation](g, x)


def _clipped(g: TfliteBuilder, x: Value, low: int, high: int) -> Value:
    return g.clip(x, min=low, max=high) if x.type.kind.is_float else g.min(g.max(x, low), high)


@imports_table(_OWN)
def _activation(function: Callable[..., Value], g: TfliteBuilder, x: Value) -> Value:
    return function(g, x)


@imports("LEAKY_RELU")
def leaky_relu(g: TfliteBuilder, x: Value, *, alpha: float = 0.0) -> Value:
    return g.leaky_relu(x, alpha=alpha)


@imports("PRELU")
def parametric_relu(g: TfliteBuilder, x: Value, slope: Value) -> Value:
    return activations.parametric_relu(g, *g.broadcast_together(x, slope))


@imports("GELU")
def gelu(g: TfliteBuilder, x: Value, *, approximate: bool = False) -> Value:
    return g.gelu(x, approximate=approximate)


@imports("SOFTMAX")
def softmax(g: TfliteBuilder, x: Value, *, beta: float) -> Value:
    return g.softmax(x if beta == 1 else g.multiply(x, beta))

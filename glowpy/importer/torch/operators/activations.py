"""Activations that have parameters or are composed."""

from __future__ import annotations

from glowpy.graph.terms import Term
from glowpy.importer.decompositions import activations
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value


@imports("gelu")
def gelu(g: AtenBuilder, x: Value, *, approximate: str) -> Value:
    return g.gelu(x, approximate=approximate == "tanh")


@imports("silu")
def silu(g: AtenBuilder, x: Value) -> Value:
    return g.element_mul(x, g.sigmoid(x))


@imports("leaky_relu")
def leaky_relu(g: AtenBuilder, x: Value, slope: float) -> Value:
    return g.leaky_relu(x, alpha=slope)


@imports("elu")
def elu(g: AtenBuilder, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    curve = g.multiply(g.element_expm1(g.multiply(x, input_scale)), alpha)
    return g.multiply(activations.where_negative(g, x, curve), scale)


@imports("hardsigmoid")
def hard_sigmoid(g: AtenBuilder, x: Value) -> Value:
    return activations.hard_sigmoid(g, x, alpha=1 / 6)


imports("hardswish")(activations.hard_swish)
imports("_prelu_kernel")(activations.parametric_relu)


@imports("softplus")
def softplus(g: AtenBuilder, x: Value, beta: float, threshold: float) -> Value:
    steep = Term(g, x) * beta
    return Term(g, x).where(steep > threshold, steep.apply(g.soft_plus) / beta).value

"""Matrix multiplications and normalizations."""

from __future__ import annotations

from typing import Annotated

from glowpy.importer.decompositions.checks import (
    shape_of_rank,
)
from glowpy.importer.decompositions.moving import moved_axis
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.operators.activation import ACTIVATIONS, activated
from glowpy.importer.tflite.registry import imports
from glowpy.ir.value import Value


def dense(g: TfliteBuilder, rows: Value, weights: Value, bias: Value | None = None) -> Value:
    """`rows @ weights.T + bias`."""
    columns = g.transpose(weights, shuffle=(1, 0))
    return g.mat_mul(rows, columns) if bias is None else g.fully_connected(rows, columns, bias)


@imports("FULLY_CONNECTED", has_weights=True)
def fully_connected(
    g: TfliteBuilder,
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    keep_num_dims: bool = False,
    activation: Annotated[str, ACTIVATIONS] = "NONE",
) -> Value:
    """The input is cut into rows as wide as the weights, whatever its shape."""
    w, (units, width) = g.cast(w, x.type.kind), shape_of_rank(w, 2)
    y = dense(g, g.reshape(x, (-1, width)), w, b and g.bias(b, w))
    return activated(g, g.reshape(y, (*x.shape[:-1], units)) if keep_num_dims else y, activation)


@imports("BATCH_MATMUL")
def batch_matmul(
    g: TfliteBuilder, a: Value, b: Value, *, adj_x: bool = False, adj_y: bool = False
) -> Value:
    def oriented(x: Value, is_transposed: bool) -> Value:
        last = g.axis(-2, x.ndim) + 1
        return moved_axis(g, x, last, last - 1) if is_transposed else x

    return g.matmul(oriented(a, adj_x), oriented(b, adj_y))


@imports("L2_NORMALIZATION")
def l2_normalization(g: TfliteBuilder, x: Value) -> Value:
    norm = g.sqrt(g.sum(g.element_mul(x, x), -1, keepdims=True))
    return g.divide(x, g.max(norm, 1e-6))


@imports("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    g: TfliteBuilder, x: Value, *, radius: int, bias: float, alpha: float, beta: float
) -> Value:
    """Here alpha weighs the window's sum, and in the instruction its mean."""
    weight = alpha * (2 * radius + 1)
    return g.local_response_normalization(
        x, half_window_size=radius, alpha=weight, beta=beta, k=bias
    )[0]

"""One small model of each kind of source. All compute `x @ W` from `x`."""

import numpy as np

from glowpy import ir
from glowpy.graph import Builder, Graph
from tests.importer.models import noise, parse

W = noise(8, 48)
X = noise(5, 8)


def product():
    return parse("(float[N,8] x) => (y) { y = MatMul(x, w) }", w=W)


def product_graph():
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", ("N", 8)))
    g.output("y", g.mat_mul(x, g.transpose(g.constant("w", W.T), shuffle=(1, 0))))
    return g.graph


def product_function():
    b = ir.Builder(function := ir.Function())
    x = b.input("x", ir.TensorType("float32", ("N", 8)))
    b.mat_mul(b.output("y", ir.TensorType("float32", ("N", 48))), x, b.constant("w", W))
    return function


PRODUCTS = [product, product_graph, product_function]


def assert_right(model, x=X):
    np.testing.assert_allclose(model.run({"x": x})["y"], x @ W, rtol=1e-4, atol=1e-5)


def assert_identical(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, strict=True)

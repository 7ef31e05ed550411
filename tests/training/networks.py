"""Small networks, with their losses and gradients written out in numpy."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

from glowpy.graph import Builder, Graph
from glowpy.ir import TensorType

WORDS, WIDTH, CLASSES = 12, 5, 3


def initial_weights():
    random = np.random.default_rng(0)
    shapes = {"table": (WORDS, WIDTH), "head.weights": (CLASSES, WIDTH), "head.bias": (CLASSES,)}
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def batch(seed, size=6):
    random = np.random.default_rng(seed)
    names = {"left": WORDS // 2, "right": WORDS - 1, "labels": CLASSES}
    return {name: random.integers(limit, size=size) for name, limit in names.items()}


def classifier(holder="state"):
    """Two lookups in one table, whose last row no batch uses."""
    g = Builder(Graph())
    table, weights, bias = (getattr(g, holder)(*pair) for pair in initial_weights().items())
    left, right = (
        g.gather(table, g.input(name, TensorType("int64", ["n"]))) for name in ("left", "right")
    )
    product = g.mat_mul(g.tanh(g.element_add(left, right)), g.transpose(weights, shuffle=(1, 0)))
    g.output("logits", g.add(product, bias))
    return g.graph


def onnx_classifier():
    """The same, but the sum broadcasts, so that a batch of one is another specialisation."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20], producer_name: "a test">
        classifier (int64[n] left, int64[m] right) => (float[n, 3] odds, int64[2, k] large) {
            a = Gather(table, left)
            b = Gather(table, right)
            sum = Add(a, b)
            hidden = Tanh(sum)
            logits = Gemm<transB = 1>(hidden, "head.weights", "head.bias")
            odds = Softmax(logits)
            is_large = Greater(odds, half)
            large = NonZero(is_large)
        }""")
    tensors = initial_weights() | {"half": np.float32(0.5)}
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in tensors.items())
    return model


def loss_and_gradients(weights, feeds):
    table, head, bias = weights.values()
    hidden = np.tanh(table[feeds["left"]] + table[feeds["right"]])
    odds = np.exp(hidden @ head.T + bias)
    odds /= odds.sum(axis=1, keepdims=True)
    right = np.eye(CLASSES)[feeds["labels"]]
    of_logits = (odds - right) / len(odds)
    counts = np.eye(WORDS)[feeds["left"]] + np.eye(WORDS)[feeds["right"]]
    of_table = counts.T @ (of_logits @ head * (1 - hidden**2))
    grads = of_table, of_logits.T @ hidden, of_logits.sum(axis=0)
    return -np.log((odds * right).sum(axis=1)).mean(), dict(zip(weights, grads, strict=True))

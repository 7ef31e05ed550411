"""Small float models, and data to calibrate them with."""

import numpy as np

import glowpy
from tests.importer.models import noise, parse

W, B, V = noise(8, 8) * np.geomspace(0.1, 3, 8, dtype=np.float32), noise(8), noise(8, 8, seed=1)
BATCHES = [{"x": noise(16, 8, seed=seed)} for seed in range(3)]


def perceptron(w=W, b=B, v=V):
    """Its nodes have the names of their results."""
    graph = """(float[N,8] x) => (float[N,8] y) {
        hidden = Gemm(x, w, b)  active = Relu(hidden)  y = MatMul(active, v) }"""
    return parse(graph, w=w, b=b, v=v)


def run(model, feeds, backend="cpu"):
    return glowpy.compile(model, backend).run(feeds)


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def nodes(graph, mnemonic):
    return [node for node in graph.nodes if node.mnemonic == mnemonic]


def statuses(quantized):
    return {layer.name: layer.status for layer in quantized.report.layers}

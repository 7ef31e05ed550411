"""Builds and runs a graph of one node."""

import numpy as np

import glowpy
from glowpy import ir
from glowpy.testing.harness import Tensor


def build(op, inputs, **members):
    """A graph of one node. An input is an array or a type, and the outputs are numbered."""
    graph = glowpy.graph.Graph()
    g = glowpy.graph.Builder(graph)
    values = {name: g.input(name, _type_of(given)) for name, given in inputs.items()}
    results = getattr(g, op)(**values, **members)
    for number, result in enumerate(results if isinstance(results, tuple) else [results]):
        g.output(str(number), result)
    return graph


def run(op, inputs, **members):
    model = glowpy.compile(build(op, inputs, **members), "interpreter")
    feeds = {name: x.data if isinstance(x, Tensor) else x for name, x in inputs.items()}
    return list(model.run(feeds).values())


def _type_of(given):
    if isinstance(given, np.ndarray):
        return ir.TensorType(given.dtype, given.shape)
    return given.type if isinstance(given, Tensor) else given

"""Holds a rewrite to the graph's text before and after, and to the results without it."""

import inspect

import numpy as np

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.graph.emission import emit
from glowpy.graph.rewriting import rewrite_graph


def start(*shape, kind="float32"):
    """A builder for a new graph, and that graph's input `x`."""
    g = Builder(Graph())
    return g, g.input("x", ir.TensorType(kind, shape))


def text(graph):
    """The nodes and outputs. Results are numbered, since their names need not be distinct."""
    numbered = graph.clone()
    results = [value for node in graph.nodes for value in node.results]
    names = [value.name for value in results]
    for number, value in enumerate(results):
        value.name = str(number)
    lines = [line.strip() for line in str(numbered).splitlines()[2:-1]]
    for value, name in zip(results, names, strict=True):
        value.name = name
    skipped = (" = input ", " = constant ", "require ")
    return "\n".join(
        line.split(" @")[0] for line in lines if not any(word in line for word in skipped)
    )


def assert_text(graph, expected):
    assert text(graph) == inspect.cleandoc(expected)


def results(graph):
    """The outputs on seeded inputs, with no graph pass run. Every symbol is 3."""
    generator = np.random.default_rng(0)
    feeds = {}
    for name, value in graph.inputs.items():
        shape = [size if isinstance(size, int) else 3 for size in value.type.shape]
        feeds[name] = np.asarray(2 * generator.standard_normal(shape)).astype(value.type.dtype)
    return list(glowpy.compile(emit(graph), "interpreter").run(feeds).values())


def assert_rewrites(rules, g, y, after, before=None):
    g.output("y", y)
    if before is not None:
        assert_text(g.graph, before)
    expected = results(g.graph)
    rewrite_graph(g.graph, rules)
    assert_text(g.graph, after)
    for actual, wanted in zip(results(g.graph), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5, strict=True)


def assert_declines(rules, g, y):
    g.output("y", y)
    rewrite_graph(g.graph, [])
    before = text(g.graph)
    rewrite_graph(g.graph, rules)
    assert text(g.graph) == before

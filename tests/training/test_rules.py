"""Every rule against central differences in float64."""

import numpy as np
import pytest

import glowpy
from glowpy.graph import Builder, Graph
from glowpy.ir import TensorType
from glowpy.training import gradients
from glowpy.training.differentiation import _RULES
from tests.training.cases import CASES

STEP = 1e-6
TOLERANCES = {"float64": 1e-6, "float32": 2e-5}
# The cpu back end has backward kernels of its own for these, in float32. For the other rows that
# kind would mostly compile the interpreter's kernels a second time.
TUNED = {
    *("convolution", "strided convolution", "depthwise", "transposed convolution", "max pool"),
    *("products", "batch product", "layer normalization", "soft max", "masked attention"),
}


def inputs_of(name):
    random = np.random.default_rng(0)
    drawn = (random.uniform(-1, 1, x) if isinstance(x, tuple) else x for x in CASES[name][1:])
    return {f"x{number}": x.astype(np.float32).astype(np.float64) for number, x in enumerate(drawn)}


def graph_of(name, kind):
    """Its loss gives each element of each result a weight of its own."""
    g, random = Builder(Graph()), np.random.default_rng(1)
    inputs = [g.input(name, TensorType(kind, x.shape)) for name, x in inputs_of(name).items()]
    results = CASES[name][0](g, *inputs)
    results = results if isinstance(results, list) else [results]
    flat = g.concat(*(g.reshape(y, (1, y.type.size)) for y in results), axis=1)
    weights = random.uniform(0.5, 1.5, (flat.type.size, 1)).astype(np.float32).astype(kind)
    g.output("loss", g.mat_mul(flat, g.constant("weights", weights)))
    return g


def differences(name):
    model, inputs = glowpy.compile(graph_of(name, "float64").graph, "interpreter"), inputs_of(name)
    slopes = {name: np.zeros_like(x) for name, x in inputs.items()}
    for name, x in inputs.items():
        for place in np.ndindex(x.shape):
            for sign in (1, -1):
                moved = x.copy()
                moved[place] += sign * STEP
                slopes[name][place] += sign * model.run(inputs | {name: moved})["loss"].item()
    return {name: slope / (2 * STEP) for name, slope in slopes.items()}


@pytest.mark.parametrize("name", CASES)
def test_matches_differences(name):
    expected, inputs = differences(name), inputs_of(name)
    kinds = {"interpreter": "float64", "cpu": "float32" if name in TUNED else "float64"}
    for backend, kind in kinds.items():
        g, tolerance = graph_of(name, kind), TOLERANCES[kind]
        for input, grad in zip(inputs, gradients(g.graph, "loss", list(inputs)), strict=True):
            g.output(f"{input}.grad", grad)
        feeds = {input: x.astype(kind) for input, x in inputs.items()}
        found = glowpy.compile(g.graph, backend, threads=2).run(feeds)
        for input, slope in expected.items():
            np.testing.assert_allclose(
                found[f"{input}.grad"], slope, tolerance, tolerance, err_msg=f"{backend}, {input}"
            )


def test_every_rule_has_a_row():
    covered = {type(node) for name in CASES for node in graph_of(name, "float64").graph.nodes}
    assert {op for op in _RULES if op.__module__.startswith("glowpy.")} <= covered

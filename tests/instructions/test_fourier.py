"""Bad members and symbolic lengths for the Fourier transform."""

from dataclasses import replace

import numpy as np

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.testing.cases.fourier import CASES, transform
from glowpy.testing.harness import Sample
from tests.instructions.variations import assert_refused


def test_bad_members_are_refused():
    for members, problem in [
        ({"axis": -1}, "not before the last"),
        ({"axis": 3}, "not before the last"),
        ({"length": -1}, "at least 0"),
        ({"length": 0, "onesided": True}, "at least 1"),
    ]:
        sample = Sample(CASES[0], "float32")
        sample.case = replace(sample.case, members=sample.case.members | members)
        assert_refused(sample, problem)


def test_one_function_takes_any_length(backend):
    g = Builder(Graph("spectrum"))
    x = g.input("x", ir.TensorType("float64", ("n", 2)))
    g.output("y", g.dft(x, axis=0, length="n"))
    model = glowpy.compile(g.graph, backend)
    assert model.run({"x": np.zeros((0, 2))})["y"].shape == (0, 2)
    for length in range(1, 70):
        points = np.random.default_rng(length).standard_normal((length, 2))
        expected = transform(points, 0, length)
        np.testing.assert_allclose(model.run({"x": points})["y"], expected, rtol=0, atol=1e-13)

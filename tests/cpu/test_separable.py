"""Depthwise convolutions that are joined with the pointwise ones around them."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy_backends.cpu import passes
from glowpy_backends.cpu.instructions import CPUSeparableConvolution
from tests.cpu.test_core import assert_close, convolved, f32, noise

NARROW, WIDE = 20, 72
WINDOWS = {
    "3x3": {"kernels": (3, 3), "pads": (1, 1, 1, 1)},
    "strided": {"kernels": (3, 5), "strides": (2, 3), "pads": (0, 6, 4, 1)},
    "dilated": {"kernels": (3, 2), "dilation": (2, 3), "strides": (1, 5)},
}


def convolution(g, x, w, **window):
    bias = g.constant("b", np.ones(len(w), np.float32))
    return g.convolution(x, g.constant("w", w), bias, **{"kernels": (1, 1), **window})


def block(window, expands=True, projects=True, image=("n", "h", "w"), keeps_wide=False):
    """An inverted residual block, and what it computes."""
    up, down = noise(WIDE, 1, 1, NARROW), noise(NARROW, 1, 1, WIDE)
    taps = noise(WIDE, *window["kernels"], 1)
    g = Builder(Graph())
    x = g.input("x", f32(*image, NARROW if expands else WIDE))
    wide = g.relu(convolution(g, x, up)) if expands else x
    y = g.relu(convolution(g, wide, taps, group=WIDE, **window))
    y = convolution(g, y, down) if projects else y
    is_residual = y.type == x.type
    g.output("y", g.add(y, x) if is_residual else y)
    if keeps_wide:
        g.output("wide", wide)

    def expected(x):
        y = (convolved(x, up) + 1).clip(0) if expands else x
        sliding = {name: member for name, member in window.items() if name != "kernels"}
        y = (convolved(y, taps, group=WIDE, **sliding) + 1).clip(0)
        y = convolved(y, down) + 1 if projects else y
        return y + x if is_residual else y

    return g.graph, expected


def joined(model):
    found = (op for op in model.ir if isinstance(op, CPUSeparableConvolution))
    return [(bool(op.expansion), bool(op.projection)) for op in found]


@pytest.mark.parametrize(
    ("window", "expands", "projects"),
    [("3x3", True, True), ("strided", True, False), ("dilated", True, True), ("3x3", False, True)],
)
def test_it_gives_the_bits_of_the_separate_layers(target, monkeypatch, window, expands, projects):
    graph, expected = block(WINDOWS[window], expands, projects)
    model = glowpy.compile(graph, threads=2)
    monkeypatch.setattr(passes, "join_separable", lambda *_: None)
    apart = glowpy.compile(graph, threads=1)
    assert (joined(model), joined(apart)) == ([(expands, projects)], [])
    for shape in ((1, 5, 4), (0, 6, 6), (3, 7, 9), (1, 41, 67), (1, 5, 331)):
        x = noise(*shape, NARROW if expands else WIDE)
        assert_close(model, expected(x), x=x)
        np.testing.assert_array_equal(model.run({"x": x})["y"], apart.run({"x": x})["y"])


def test_its_text_runs_on_the_interpreter():
    graph, expected = block(WINDOWS["3x3"])
    text, x = glowpy.compile(graph).ir.dump(constants=True), noise(2, 5, 6, NARROW)
    assert_close(glowpy.compile(ir.parse(text), "interpreter"), expected(x), x=x)


def test_an_image_that_is_small_or_read_elsewhere_stays():
    assert joined(glowpy.compile(block(WINDOWS["3x3"], image=(1, 14, 14))[0])) == []
    assert joined(glowpy.compile(block(WINDOWS["3x3"], keeps_wide=True)[0])) == [(False, True)]

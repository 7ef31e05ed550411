"""Winograd convolutions against the definition, on every target."""

import numpy as np
import pytest

import glowpy
from glowpy.graph import Builder, Graph
from glowpy_backends.cpu.layout import winograd
from tests.cpu.test_core import assert_close, convolved, f32, noise

PADS = (1, 2, 0, 1)


def layer(w, pads=PADS, image=("n", "h", "w"), dilation=(1, 1)):
    g = Builder(Graph())
    x, bias = g.input("x", f32(*image, w.shape[3])), np.ones(len(w), np.float32)
    window = {"kernels": w.shape[1:3], "pads": pads, "dilation": dilation}
    y = g.convolution(x, g.constant("w", w), g.constant("b", bias), **window)
    g.output("y", g.add(y, x) if y.type == x.type else y)
    return g.graph


def winograd_of(model):
    return [op for op in model.ir if op.mnemonic == "cpu_winograd_convolution"]


@pytest.mark.parametrize(("count", "side"), [(3, 2), (3, 4), (4, 4), (5, 2), (5, 4)])
def test_the_matrices_convolve(count, side):
    matrices = winograd.transforms(winograd.Axis(count, 1, side))
    signal, taps = noise(side + count - 1), noise(count)
    found = matrices.result @ ((matrices.filter @ taps) * (matrices.image @ signal))
    np.testing.assert_allclose(found, np.correlate(signal.astype(float), taps), atol=1e-12)


@pytest.mark.parametrize(("side", "blockwise"), [(4, True), (4, False), (2, True)])
def test_every_remainder_and_pixels_that_are_not_finite(target, monkeypatch, side, blockwise):
    monkeypatch.setattr(winograd, "best_side", lambda *_: side)
    monkeypatch.setattr(winograd, "suits_blocks", lambda *_: blockwise)
    w = noise(37, 3, 3, 19)
    model = glowpy.compile(layer(w), threads=2)
    assert [(op.tile, op.blockwise) for op in winograd_of(model)] == [(side, blockwise)]
    for shape in ((1, 2, 1), (1, 5, 3), (3, 8, 10), (0, 5, 5), (2, 31, 40)):
        x = noise(*shape, 19)
        assert_close(model, convolved(x, w, pads=PADS) + 1, x=x)
    x[0, 0, 0, 0], x[0, 9, 14, 18], x[1, 30, 39, 4] = np.inf, np.nan, -np.inf
    assert_close(model, convolved(x, w, pads=PADS) + 1, x=x)


@pytest.mark.parametrize(
    ("window", "dilation", "side", "blockwise"),
    [
        ((1, 3), (1, 2), 4, True),
        ((5, 1), (1, 1), 4, True),
        ((1, 7), (1, 3), 4, True),
        ((11, 1), (2, 1), 4, False),
        ((3, 3), (2, 3), 4, False),
        ((5, 3), (1, 1), 2, True),
    ],
)
def test_other_windows_and_dilations(monkeypatch, window, dilation, side, blockwise):
    monkeypatch.setattr(winograd, "best_side", lambda *_: side)
    monkeypatch.setattr(winograd, "suits_blocks", lambda *_: blockwise)
    w, pads = noise(37, *window, 19), (11, 9, 10, 9)
    model = glowpy.compile(layer(w, pads, dilation=dilation), threads=2)
    assert len(winograd_of(model)) == 1
    for shape in ((1, 1, 1), (0, 5, 5), (3, 2, 7), (2, 31, 40)):
        x = noise(*shape, 19)
        assert_close(model, convolved(x, w, pads=pads, dilation=dilation) + 1, x=x)
    x[0, 0, 0, 0], x[0, 9, 14, 18], x[1, 30, 39, 4] = np.inf, np.nan, -np.inf
    for each in (model, glowpy.compile(model.ir, "interpreter")):
        assert_close(each, convolved(x, w, pads=pads, dilation=dilation) + 1, x=x)


def test_a_residual_of_its_own_input_and_its_text_on_the_interpreter():
    w, x = noise(64, 3, 3, 64), noise(1, 16, 16, 64)
    model = glowpy.compile(layer(w, (1, 1, 1, 1), x.shape[:3]))
    assert len(winograd_of(model)) == 1
    for each in (model, glowpy.compile(model.ir, "interpreter")):
        assert_close(each, convolved(x, w, pads=(1, 1, 1, 1)) + 1 + x, x=x)


def test_users_can_turn_it_off_and_a_saved_model_remembers(tmp_path):
    w, x = noise(64, 3, 3, 64), noise(1, 16, 16, 64)
    x[:, 5:11, 5:11] = 0
    model = glowpy.compile(layer(w, (0, 0, 0, 0), x.shape[:3]), winograd=False)
    assert not winograd_of(model)
    assert (model.run({"x": x})["y"][:, 5:9, 5:9] == 1).all()
    model.save(path := tmp_path / "m.glow")
    assert not winograd_of(glowpy.load(path))
    assert winograd_of(glowpy.load(path, winograd=True))
    with pytest.raises(glowpy.GlowError, match="winograd must be True or False, not 'off'"):
        glowpy.load(path, winograd="off")


def test_it_is_not_used_where_it_would_be_slow_or_wrong():
    infinite = noise(64, 3, 3, 64)
    infinite[0, 0, 0, 0] = np.inf
    assert not winograd_of(glowpy.compile(layer(noise(64, 3, 3, 3))))
    assert not winograd_of(glowpy.compile(layer(infinite)))


@pytest.mark.parametrize(
    "w",
    [np.ones((64, 3, 3, 64)), np.full((64, 3, 3, 64), 1 / 576), np.rint(3 * noise(64, 3, 3, 64))],
    ids=["ones", "mean", "whole numbers"],
)
def test_a_filter_that_counts_gives_exactly_nothing_for_an_empty_window(w):
    mask = np.ones((1, 32, 32, 64), np.float32)
    mask[:, 9:22, 6:27] = 0
    model = glowpy.compile(layer(w.astype(np.float32), (0, 0, 0, 0), mask.shape[:3]))
    assert not winograd_of(model)
    np.testing.assert_array_equal(model.run({"x": mask})["y"][:, 9:20, 6:25], 1)  # The bias.

"""Products that skip the zeros after a ReLU, against numpy and against the dense kernel's bits."""

import numpy as np
import pytest

from glowpy_backends.cpu.layout.tiles import choose_tile
from tests.cpu.test_core import assert_close, compiled, noise, random


@pytest.fixture
def target(target):
    if not target.skips_zeros:
        pytest.skip("this target does not skip zeros")
    return target


def thinned(*shape, density):
    return np.abs(noise(*shape)) * (random.random(shape) < density)


def is_sparse(model):
    return any(getattr(op, "sparse", False) for op in model.ir)


def with_and_without_relu(layer, shape):
    models = compiled(lambda g, x: layer(g, g.relu(x)), x=shape), compiled(layer, x=shape)
    assert list(map(is_sparse, models)) == [True, False]
    return models


def assert_same_bits(models, x):
    sparse, dense = (model.run({"x": x})["y"] for model in models)
    np.testing.assert_array_equal(sparse.view(np.int32), dense.view(np.int32))


@pytest.mark.parametrize(("depth", "panels"), [(33, 0.3), (128, 2), (9001, 6.5)])
def test_a_matmul_has_the_dense_bits_at_any_density(target, depth, panels):
    weights = noise(depth, int(panels * choose_tile(target, 1000).width))
    models = with_and_without_relu(lambda g, x: x @ weights, ("m", depth))
    for rows in (0, 1, 2, 7, 300):
        for density in (0, 0.1, 0.55, 1):
            x = thinned(rows, depth, density=density)
            assert_close(models[0], x.astype(float) @ weights, x=x)
            assert_same_bits(models, x)


@pytest.mark.parametrize(("channels", "group"), [(70, 1), (640, 2)])
def test_a_convolution_has_the_dense_bits(target, channels, group):
    filter, bias = noise(144, 3, 3, channels // group), noise(144)

    def layer(g, x):
        weights = g.constant("w", filter), g.constant("b", bias)
        window = {"kernels": (3, 3), "strides": (2, 2), "pads": (1, 1, 1, 1)}
        return g.convolution(x, *weights, group=group, **window)

    models = with_and_without_relu(layer, ("n", 13, 10, channels))
    for density in (0.2, 0.9):
        assert_same_bits(models, thinned(3, 13, 10, channels, density=density))


def test_a_nan_is_not_skipped(target):
    weights, x = noise(64, 64), np.zeros((12, 64), np.float32)
    x[3, 63], x[5, 0] = np.nan, np.inf
    model = compiled(lambda g, x: g.relu(x) @ weights, x=x.shape)
    assert is_sparse(model)
    assert_close(model, np.einsum("mk,kn->mn", x, weights), x=x)


def test_zero_times_an_infinite_weight_stays_nan(target):
    weights, x = noise(64, 64), np.zeros((12, 64), np.float32)
    weights[7, 9] = -np.inf
    y = compiled(lambda g, x: g.relu(x) @ weights, x=x.shape).run({"x": x})["y"]
    assert np.isnan(y).nonzero()[1].tolist() == [9] * 12


def test_the_sign_of_an_underflow_does_not_depend_on_the_other_rows(target):
    weights = np.ones((64, 64), np.float32)
    weights[0] = -1e-30
    model, x = compiled(lambda g, x: g.relu(x) @ weights, x=(12, 64)), np.ones((12, 64), np.float32)
    x[1] = [1e-30] + [0] * 63
    among_dense = model.run({"x": x})["y"][1]
    among_sparse = model.run({"x": np.tile(x[1], (12, 1))})["y"][1]
    assert among_dense.tobytes() == among_sparse.tobytes()

"""Products of every element type, and those of a vector, against numpy on every target."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy_backends.cpu.schedules.registry import scheduled_kernels
from tests.cpu.test_core import assert_close, compiled, noise, random
from tests.cpu.test_planes import mnemonics


def model_of(build, **types):
    g = Builder(Graph())
    g.output("y", build(g, *(g.input(name, ir.TensorType(*type)) for name, type in types.items())))
    return glowpy.compile(g.graph, threads=2)


def draw(kind, *shape):
    """Integers fill their range, so that sums wrap. Floats need more digits than float32 has."""
    if kind == "float64":
        return random.integers(-(2**20), 2**20, shape).astype(kind)
    return random.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True)


@pytest.mark.parametrize("kind", ["float64", "int32", "uint64"])
def test_every_element_type_runs_on_the_core(target, kind):
    weights = draw(kind, 1100, 37)
    fed = model_of(lambda g, a, b: g.mat_mul(a, b), a=(kind, ("m", "k")), b=(kind, ("k", "n")))
    packed = model_of(lambda g, a: g.mat_mul(a, g.constant("w", weights)), a=(kind, ("m", 1100)))
    assert mnemonics(fed) == mnemonics(packed) == ["cpu_mat_mul"]
    for rows in (1, 2, 13):
        a = draw(kind, rows, 1100)
        np.testing.assert_array_equal(packed.run({"a": a})["y"], a @ weights)
        for b in (weights, weights[:, :1]):
            np.testing.assert_array_equal(fed.run({"a": a, "b": b})["y"], a @ b)


def test_float64_keeps_its_subnormals():
    model = model_of(lambda g, a: g.mat_mul(a, g.constant("w", np.eye(9))), a=("float64", ("m", 9)))
    for a in (np.full((1, 9), 1e-310), np.full((5, 9), 1e-310)):
        np.testing.assert_array_equal(model.run({"a": a})["y"], a)


def test_a_float64_convolution(target):
    x, filter = draw("float64", 1, 5, 6, 17), draw("float64", 19, 2, 2, 17)

    def layer(g, x):
        operands = g.constant("w", filter), g.constant("b", np.zeros(19))
        return g.convolution(x, *operands, kernels=(2, 2), pads=(1, 0, 0, 1))

    model = model_of(layer, x=("float64", x.shape))
    assert mnemonics(model) == ["cpu_convolution"]
    padded = np.pad(x, [(0, 0), (1, 0), (0, 1), (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (2, 2), axis=(1, 2))
    expected = np.einsum("nyxcij,mijc->nyxm", patches, filter)
    np.testing.assert_array_equal(model.run({"x": x})["y"], expected)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_vector_gives_the_same_bits_whether_or_not_its_size_is_compiled_in(target, is_transposed):
    def product(g, a, b):
        return g.relu(g.batch_mat_mul(a, g.transpose(b, shuffle=(0, 2, 1)) if is_transposed else b))

    symbolic = compiled(product, a=(2, "m", "k"), b=(2, *("nk" if is_transposed else "kn")))
    for m, k, n in ((1, 75, 4200), (1, 17001, 3), (9, 75, 1), (9, 75, 4), (9, 30, 12)):
        a, b = noise(2, m, k), noise(2, k, n)
        feeds = {"a": a, "b": b.swapaxes(1, 2) if is_transposed else b}
        assert_close(symbolic, (a.astype(float) @ b).clip(0), **feeds)
        fixed = compiled(product, **{name: data.shape for name, data in feeds.items()})
        np.testing.assert_array_equal(fixed.run(feeds)["y"], symbolic.run(feeds)["y"])


@pytest.mark.parametrize(("left", "right"), [("uint8", "int8"), ("int8", "uint8")])
@pytest.mark.parametrize("columns", [37, "n"])
def test_an_integer_product_of_two_fed_operands(target, left, right, columns):
    types = {
        "a": (left, ("m", 70)),
        "b": (right, (70, columns)),
        "za": (left, ()),
        "zb": (right, [columns]),
    }
    model = model_of(lambda g, *operands: g.integer_mat_mul(*operands), **types)
    assert "integer_mat_mul" not in mnemonics(model)
    for rows in (1, 13):
        a, b, za, zb = draw(left, rows, 70), draw(right, 70, 37), draw(left), draw(right, 37)
        actual = model.run({"a": a, "b": b, "za": za, "zb": zb})["y"]
        np.testing.assert_array_equal(actual, (a.astype(int) - za) @ (b.astype(int) - zb))


def test_a_transposed_matrix_is_not_copied_to_meet_a_vector():
    model = compiled(
        lambda g, a, v: g.mat_mul(g.transpose(a, shuffle=(1, 0)), v), a=(9, 5), v=(9, 1)
    )
    a, v = noise(9, 5), noise(9, 1)
    assert mnemonics(model) == ["cpu_mat_mul"]
    assert_close(model, a.T.astype(float) @ v, a=a, v=v)


@pytest.mark.parametrize(
    ("batch", "is_copied"),
    [((2, 1, 1), False), ((2, 3, 1), False), ((2, 1, 4), True), ((1, 3, 1), True)],
)
def test_a_right_operand_that_neighbours_share_is_not_copied(batch, is_copied):
    a, b = noise(2, 3, 4, 2, 5), noise(*batch, 5, 6)
    model = compiled(lambda g, a, b: g.matmul(a, b), a=a.shape, b=b.shape)
    assert (mnemonics(model) != ["cpu_mat_mul"]) == is_copied
    assert_close(model, a.astype(float) @ b, a=a, b=b)


def test_a_product_of_one_panel_is_shared_between_threads(target):
    a, b = noise(257, 300), noise(300, 2 * target.lanes)
    model = compiled(lambda g, a, b: g.mat_mul(a, b), a=a.shape, b=b.shape)
    ((kernel,),) = (scheduled_kernels(op, target) for op in model.ir)
    assert kernel.items >= 3
    assert_close(model, a.astype(float) @ b, a=a, b=b)

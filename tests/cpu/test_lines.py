"""Rows, packed rows and strips give the interpreter's answers, and each other's very bits."""

import numpy as np
import pytest

from tests.cpu.test_scalar_schedules import Pair, numbers, random


def along_rows(g, x, per_row):
    gains = g.constant("gains", np.linspace(1, 2, 40, dtype=x.type.kind.dtype))
    gains = g.slice(
        gains, starts=[0], steps=[1], dest_type=gains.type.with_shape(x.type.shape[-1:])
    )
    return (
        g.batched_reduce_add(g.add(g.multiply(x, gains), per_row), axis=2),
        g.batched_reduce_min(x, axes=[2]),
        g.arg_max(x, axis=2),
        g.soft_max(x),
        g.log_soft_max(x),
        g.layer_normalization(x, gains, g.element_neg(gains)),
    )


@pytest.mark.parametrize(
    ("dtype", "widths"), [("float32", (2, 10, 21)), ("float64", (5,))], ids=str
)
def test_a_short_row_gives_the_same_bits_whether_or_not_its_width_is_known(target, dtype, widths):
    def pair(width):
        return Pair(along_rows, x=(dtype, (2, "m", width)), per_row=(dtype, ("m", 1)))

    unknown = pair("n")
    for width in widths:
        known = pair(width)
        for height in (0, 1, 16, 37, 300):
            x = random.standard_normal((2, height, width)).astype(dtype)
            x[0] = numbers(dtype, height, width)
            feeds = {"x": x, "per_row": numbers(dtype, height, 1)}
            results, expected = known.cpu.run(feeds), known.interpreter.run(feeds)
            np.testing.assert_equal(
                *({n: y + 0 for n, y in each.items()} for each in (results, unknown.cpu.run(feeds)))
            )
            tolerance = 500 * np.finfo(dtype).eps
            for name, result in results.items():
                np.testing.assert_allclose(result, expected[name], tolerance, tolerance)


@pytest.mark.parametrize(("dtype", "inner"), [("float32", 3), ("int16", 80), ("float32", 2083)])
def test_strips_of_a_known_width(target, dtype, inner):
    def along_strips(g, x):
        sums = g.cum_sum(x, dim=1, reverse=True), g.batched_reduce_add(x, axis=1)
        return *sums, g.batched_reduce_max(x, axes=[1]), g.arg_min(x, axis=1)

    pair = Pair(along_strips, x=(dtype, ("m", "n", inner)))
    for shape in ((1, 1), (3, 8), (1, 17), (20, 9)):
        pair.assert_equal(x=numbers(dtype, *shape, inner))


def test_a_row_without_a_finite_number_has_its_first_number_as_the_largest():
    pair = Pair(lambda g, x: g.arg_max(x, axis=1), x=("float32", ("m", "n")))
    for length in (2, 70):
        x = np.full((3, length), np.nan, np.float32)
        x[0], x[1, -1] = -np.inf, -np.inf
        assert pair.cpu.run({"x": x})["0"].tolist() == [0, length - 1, 0]


@pytest.mark.parametrize(("dtype", "width"), [("uint8", 3), ("float32", 2), ("float64", 4)])
def test_elementwise_runs_over_short_rows(target, dtype, width):
    def broadcasting(g, x, per_row, per_column, per_matrix):
        return g.add(g.multiply(g.subtract(x, per_column), per_row), per_matrix)

    def shapes(height):
        return {"x": (2, height, width), "a": (height, 1), "b": (2, 1, width), "c": (2, 1, 1)}

    pair = Pair(broadcasting, **{name: (dtype, shape) for name, shape in shapes("m").items()})
    for height in (1, 15, 16, 17, 3001):
        pair.assert_equal(**{name: numbers(dtype, *s) for name, s in shapes(height).items()})


def test_the_extremes_of_one_long_row_are_found_in_parts():
    def extremes(g, x):
        return g.batched_reduce_max(x, axes=[0, 1]), g.batched_reduce_min(x, axes=[0, 1])

    pair = Pair(extremes, x=("float32", ("n", 96)))
    assert [op.writes[0].type.size for op in pair.cpu.ir if "Reduc" in type(op).__name__] == [
        32,
        1,
    ] * 2
    for n in (0, 1, 700):
        pair.assert_equal(x=random.standard_normal((n, 96), np.float32))
        pair.assert_equal(x=numbers("float32", n, 96))

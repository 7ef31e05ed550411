"""Gathers, embedding bags and reductions against numpy, on every target."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from tests.cpu.test_core import assert_close, compiled, noise, random, whole_numbers
from tests.cpu.test_schedules import LENGTHS


def lookup(inner, is_summed):
    g = Builder(Graph())
    table = g.input("table", ir.TensorType("float32", (2, 50, inner)))
    rows = g.gather(table, g.input("i", ir.TensorType("int32", ("m", "n"))), batch_dims=1)
    g.output("y", g.batched_reduce_add(rows, axis=2) if is_summed else rows)
    return glowpy.compile(g.graph, threads=2)


@pytest.mark.parametrize("is_summed", [False, True])
@pytest.mark.parametrize("inner", [1, 3, 37])
def test_lookups(target, inner, is_summed):
    model, table = lookup(inner, is_summed), noise(2, 50, inner)
    assert ("weighted_gather" in str(model.ir)) == is_summed
    for shape in ((0, 3), (3, 0), (1, 1), (17, 3), (700, 5)):
        i = random.integers(-50, 50, shape, np.int32)
        assert_close(model, table[:, i].sum(2) if is_summed else table[:, i], table=table, i=i)
    for wrong in (50, -51, 2**31 - 1):
        i[-1, -1] = wrong
        with pytest.raises(glowpy.GlowError, match="an index is out of range"):
            model.run({"table": table, "i": i})


def test_a_tied_table_is_held_once(target):
    g, table = Builder(Graph()), noise(70, 5)
    tied = g.constant("table", table)
    rows = g.gather(tied, g.input("i", ir.TensorType("int64", ["n"])))
    g.output("y", g.mat_mul(rows, g.transpose(tied, shuffle=(1, 0))))
    model = glowpy.compile(g.graph)
    assert len({id(value.data) for value in model.ir.declared if value.data is not None}) == 1
    for i in (np.arange(-70, 70), np.arange(0)):
        assert_close(model, table[i].astype(float) @ table.T, i=i)
    for wrong in (70, -71):  # The last panel has room for a 71st row.
        with pytest.raises(glowpy.GlowError, match="an index is out of range"):
            model.run({"i": np.array([wrong])})


REDUCTIONS = {
    "sum": (lambda g, x, axis: g.batched_reduce_add(x, axis=axis), np.sum, 0),
    "max": (lambda g, x, axis: g.batched_reduce_max(x, axes=[axis]), np.max, -np.inf),
    "min": (lambda g, x, axis: g.batched_reduce_min(x, axes=[axis]), np.min, np.inf),
}


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions(target, name, axis):
    reduce, oracle, empty = REDUCTIONS[name]
    model = compiled(lambda g, x: reduce(g, x, axis), x=(2, "m", "n"))
    for shape in [(5, n) for n in LENGTHS] + [(0, 3)]:
        x = noise(2, *shape)
        x[1, :1, -1:] = np.nan
        expected = oracle(x.astype(float), axis, initial=empty)
        np.testing.assert_allclose(model.run({"x": x})["y"], expected, 1e-7)


def test_a_row_reduction_takes_in_what_comes_before_it(target):
    def deviation(g, x, centre, weights):
        difference = g.subtract(x, centre)
        return g.batched_reduce_add(g.multiply(g.element_abs(difference), weights), axis=2)

    model = compiled(deviation, x=(2, 3, "n"), centre=(2, 3, 1), weights=(3, "n"))
    assert [op.mnemonic for op in model.ir if "view" not in op.mnemonic] == ["cpu_row_reduction"]
    for n in LENGTHS:
        x, centre, weights = noise(2, 3, n), noise(2, 3, 1), noise(3, n) ** 2
        expected = (abs(x.astype(float) - centre) * weights).sum(2)
        assert_close(model, expected, x=x, centre=centre, weights=weights)


def test_a_long_sum_keeps_its_digits():
    x = np.full((1, 3_000_000), 0.1, np.float32)
    model = compiled(lambda g, x: g.batched_reduce_add(x, axis=1), x=x.shape)
    np.testing.assert_allclose(model.run({"x": x})["y"], x.astype(float).sum(1), 1e-7)


@pytest.mark.parametrize(
    ("inner", "kind"), [(1, "float32"), (3, "float32"), (1, "float64"), (4200, "float32")]
)
def test_weighted_sums_of_slices(target, inner, kind):
    g = Builder(Graph())
    data = g.input("data", ir.TensorType(kind, ("lines", "size", inner)))
    table = (
        g.input(name, ir.TensorType(own, ("n", "taps")))
        for name, own in (("i", "int32"), ("w", kind))
    )
    g.output("y", g.weighted_gather(data, *table, axis=1))
    model = glowpy.compile(g.graph, threads=2)
    # One line, a vector of them and more, and taps too far apart to transpose what lies between.
    many = [(17, 40, 300, 3), (9, 9000, 5, 2), (9, 4, 2, 0)] * (inner < 4)
    for lines, size, count, taps in [(1, 5, 7, 2), *many, (5, 6, 9, 5)]:
        x, w = (
            whole_numbers(lines, size, inner).astype(kind),
            whole_numbers(count, taps).astype(kind),
        )
        i = random.integers(1 - size, size, (count, taps), np.int32) | 1
        i = np.where(abs(i) < size, i, 1)
        expected = np.einsum("lntc,nt->lnc", x[:, i], w)
        x[:, 0], i[w == 0] = np.nan, random.choice([0, size, -size - 1], (w == 0).sum())
        np.testing.assert_array_equal(model.run({"data": x, "i": i, "w": w})["y"], expected)
    for wrong in (size, -size - 1):
        i[-1, -1], w[-1, -1] = wrong, 1
        with pytest.raises(glowpy.GlowError, match="an index is out of range"):
            model.run({"data": x, "i": i, "w": w})


@pytest.mark.parametrize(
    ("inner", "kind"), [(1, "uint8"), (3, "float32"), (1, "int64"), (4200, "int16")]
)
def test_gathers_from_many_lines(target, inner, kind):
    g = Builder(Graph())
    data = g.input("data", ir.TensorType(kind, ("lines", "size", inner)))
    g.output("y", g.gather(data, g.input("i", ir.TensorType("int64", ["n"])), batch_dims=1))
    model = glowpy.compile(g.graph, threads=2)
    for lines, size, count in [(1, 5, 7), *[(17, 40, 300), (9, 9000, 5)] * (inner < 4), (5, 6, 9)]:
        x = random.integers(0, 256, (lines, size, inner)).astype(kind)
        i = random.integers(-size, size, count)
        np.testing.assert_array_equal(model.run({"data": x, "i": i})["y"], x[:, i])
    for wrong in (size, -size - 1):
        i[-1] = wrong
        with pytest.raises(glowpy.GlowError, match="an index is out of range"):
            model.run({"data": x, "i": i})


@pytest.mark.parametrize(("channels", "ratio", "aligned"), [(3, 0, True), (37, 2, False)])
def test_roi_align(target, channels, ratio, aligned):
    g = Builder(Graph())
    types = {
        "maps": ("float32", (2, "h", "w", channels)),
        "boxes": ("float32", ("n", 4)),
        "images": ("int32", ["n"]),
    }
    operands = (g.input(name, ir.TensorType(*type)) for name, type in types.items())
    members = {"output_height": 3, "output_width": 2, "sampling_ratio": ratio, "aligned": aligned}
    g.output("y", g.roi_align(*operands, spatial_scale=0.5, **members))
    tuned, reference = glowpy.compile(g.graph, threads=2), glowpy.compile(g.graph, "interpreter")
    corners = (
        np.sort(random.integers(-12, 30, (60, 2, 2)), axis=1).reshape(-1, 4).astype(np.float32)
    )
    corners[:3] = [4, 4, 4, 4], [-1e9, -1e9, 1e9, 1e9], [-2, -2, 18, 14]
    feeds = {
        "maps": noise(2, 7, 9, channels),
        "boxes": corners,
        "images": np.arange(60, dtype=np.int32) % 2,
    }
    assert_close(tuned, reference.run(feeds)["y"], **feeds)
    corners[-1, -1] = np.nan
    with pytest.raises(glowpy.GlowError, match="a box holds a NaN"):
        tuned.run(feeds)


@pytest.mark.parametrize(
    ("across", "is_repeat"), [([0, 0, 0, 1, 1, 1], True), ([0, 0, 1, 1, 1, 1], False)]
)
def test_repeats_along_two_axes_are_one_broadcast(across, is_repeat):
    down, x = np.arange(3).repeat(2), noise(2, 3, 2, 5)

    def enlarged(g, x):
        wide = g.gather(x, g.constant("across", np.array(across)), batch_dims=2)
        return g.gather(wide, g.constant("down", down), batch_dims=1)

    model = compiled(enlarged, x=("n", 3, 2, 5))
    assert ("gather" not in str(model.ir)) == is_repeat
    assert_close(model, x[:, down][:, :, across], x=x)

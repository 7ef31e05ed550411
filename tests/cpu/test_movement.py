"""Copies by shuffles, and gathers of thin slices, beside numpy."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph

random = np.random.default_rng(0)

# Each serves as the graph, and as its oracle.
COPIES = {
    "reversed": (("n",), lambda x: x[::-1]),
    "every third": ((3, "n"), lambda x: x[:, 1::3]),
    "every other, backwards": (("n", 2), lambda x: x[::-1, 0]),
    "to planes": (("n", 3), lambda x: x.transpose(1, 0)),
    "to pixels": ((3, 1500), lambda x: x.transpose(1, 0)),
    "channels reversed": (("n", 3), lambda x: x[:, ::-1]),
    "three of four": (("n", 4), lambda x: x[:, :3]),
}


def compiled(function, **inputs):
    g = Builder(Graph())
    g.output("y", function(g, *(g.input(n, ir.TensorType(*type)) for n, type in inputs.items())))
    return glowpy.compile(g.graph, threads=2)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "int64"])
@pytest.mark.parametrize("name", COPIES)
def test_copies_with_small_strides(target, name, dtype):
    shape, rearranged = COPIES[name]
    model = compiled(lambda g, x: rearranged(x), x=(dtype, shape))
    for n in (2, 16, 63, 64, 65, 1537):
        x = random.integers(0, 256, [n if size == "n" else size for size in shape]).astype(dtype)
        np.testing.assert_array_equal(model.run({"x": x})["y"], rearranged(x))


@pytest.mark.parametrize(("dtype", "width"), [("float32", 1), ("uint8", 3), ("int64", 2)])
def test_gathers_of_thin_slices(target, dtype, width):
    def gather(g, x, indices):
        return g.gather(x, indices, batch_dims=1)

    model = compiled(gather, x=(dtype, ("m", "n", width)), indices=("int32", ["count"]))
    for rows, size in ((1, 1), (65, 17), (3, 513), (2, 1200)):
        x, places = random.integers(0, 256, (rows, size, width)).astype(dtype), np.arange(size)
        scattered, in_runs = random.integers(-size, size, size), np.pad(places, 40, "reflect")
        for indices in (
            places[:0],
            places,
            scattered,
            in_runs,
            np.pad(places, 40, "edge"),
            places[::2],
        ):
            gathered = model.run({"x": x, "indices": indices.astype(np.int32)})["y"]
            np.testing.assert_array_equal(gathered, x[:, indices])
    for wrong in (size, -size - 1):
        with pytest.raises(glowpy.GlowError, match="an index is out of range"):
            model.run({"x": x, "indices": np.int32([*places, wrong])})


@pytest.mark.parametrize("mode", ["edge", "wrap", "reflect"])
def test_a_signal_is_padded_as_an_image_is(mode):
    model = compiled(lambda g, x: g.pad(x, [(0, 0), (0, 7)], mode=mode), x=("float32", (2, "n")))
    for n in (2, 8, 2000):
        x = random.standard_normal((2, n), np.float32)
        np.testing.assert_array_equal(model.run({"x": x})["y"], np.pad(x, [(0, 0), (0, 7)], mode))


def test_a_short_row_is_repeated(target):
    model = compiled(lambda g, x: g.broadcast_to(x, (1500, 3)), x=("float32", (1, 3)))
    np.testing.assert_array_equal(
        model.run({"x": np.float32([[1, 2, 3]])})["y"], [[1, 2, 3]] * 1500
    )


def test_elements_whose_indices_were_broadcast(target):
    def there_and_back(g, x, indices):
        picked = g.gather_elements(x, indices, dim=0)
        return g.scatter_elements(x, indices, picked, dim=0, reduction="ADD")

    model = compiled(there_and_back, x=("int32", (5, "n")), indices=("int64", ("m", "n")))
    for width in (15, 16, 65, 4200):
        x, columns = random.integers(0, 99, (5, width), np.int32), np.arange(width)
        indices = random.integers(-5, 5, (9, 1)).repeat(width, axis=1)
        indices[0, -1], indices[1, 0] = 3, 3
        np.add.at(expected := x.copy(), (indices, columns), x[indices, columns])
        np.testing.assert_array_equal(model.run({"x": x, "indices": indices})["y"], expected)


@pytest.mark.parametrize(("planes", "gathers"), [(20, 1), (3, 2)])
def test_many_planes_are_padded_in_one_pass(planes, gathers):
    margins, shape = [(0, 0), (2, 1), (3, 2)], (planes, 5, 40)
    model = compiled(lambda g, x: g.pad(x, margins, mode="reflect"), x=("float32", shape))
    assert [op.mnemonic for op in model.ir].count("gather") == gathers
    x = random.standard_normal(shape, np.float32)
    np.testing.assert_array_equal(model.run({"x": x})["y"], np.pad(x, margins, "reflect"))

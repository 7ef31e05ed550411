"""Windows on channels-first planes: their schedules at the edges of a patch, and when they run."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy.ir.regions import is_bookkeeping
from glowpy.ir.windows import windows
from tests.cpu.test_core import compiled, noise, random, whole_numbers

# Beyond the least size: within a vector, around one, and several patches in each direction.
EXTRAS = ((0, 0), (1, 15), (2, 16), (5, 33), (70, 600), (0, 9000))
GEOMETRIES = [
    {"kernels": (3, 3), "strides": (1, 1), "pads": (1, 1, 1, 1)},
    {"kernels": (2, 2), "strides": (2, 2), "pads": (0, 0, 0, 0)},
    {"kernels": (2, 7), "strides": (3, 3), "pads": (3, 8, 0, 2)},
    {"kernels": (1, 11), "strides": (1, 10), "pads": (0, 2, 0, 20)},
]


def graph_of(build, kind, shape):
    g = Builder(Graph())
    results = build(g, g.input("x", ir.TensorType(kind, shape)))
    for number, result in enumerate(results if isinstance(results, tuple) else [results]):
        g.output(f"y{number}", result)
    return g.graph


def mnemonics(model):
    return [op.mnemonic for op in model.ir if not is_bookkeeping(op)]


def assert_agree(graph, arrays, expected_mnemonics):
    """The arrays hold small whole numbers, so sums are exact and ties are common."""
    tuned, reference = glowpy.compile(graph, threads=2), glowpy.compile(graph, "interpreter")
    assert mnemonics(tuned) == expected_mnemonics
    for x in arrays:
        actual = tuned.run({"x": x})
        for name, expected in reference.run({"x": x}).items():
            np.testing.assert_allclose(actual[name], expected, 2e-7, err_msg=f"{name} {x.shape}")


def images(channels, geometry, kind="float32", extras=EXTRAS):
    least = [max(window.extent(1), 0) for window in windows(**geometry)]
    for extra in extras:
        x = whole_numbers(2, channels, *np.add(least, extra))
        if np.dtype(kind).kind == "f":
            np.put(x, random.integers(0, x.size or 1, min(x.size, 3)), [np.nan, np.inf, -np.inf])
        yield x.astype(np.int64 if np.dtype(kind).kind != "f" else kind).astype(kind)


def convolution(filters, depth, group, kind="float32", **geometry):
    filter = whole_numbers(filters, depth, *geometry["kernels"]).astype(kind)
    bias = whole_numbers(filters).astype(kind)
    return lambda g, x: g.convolution(
        x, g.constant("w", filter), g.constant("b", bias), group=group, layout="NCHW", **geometry
    )


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
def test_convolutions(target, geometry):
    geometry = geometry | {"dilation": (2, 1) if geometry["strides"][0] == 3 else (1, 1)}
    layer = convolution(4, 3, group=2, **geometry)
    graph = graph_of(lambda g, x: g.relu(layer(g, x)), "float32", (2, 6, "h", "w"))
    assert_agree(graph, images(6, geometry), ["cpu_planar_convolution"])


@pytest.mark.parametrize(("filters", "kind"), [(1, "float32"), (26, "float32"), (2, "float64")])
def test_convolutions_of_fixed_sizes(target, filters, kind):
    geometry = {"kernels": (3, 2), "strides": (2, 2), "pads": (0, 1, 1, 0), "dilation": (1, 3)}
    for x in images(1, geometry, kind, extras=[(0, 0), (40, 700)]):
        graph = graph_of(convolution(filters, 1, 1, kind, **geometry), kind, x.shape)
        assert_agree(graph, [x], ["cpu_planar_convolution"])


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
@pytest.mark.parametrize(
    ("method", "kind", "members"),
    [
        ("max_pool", "float32", {}),
        ("max_pool", "int8", {}),
        ("avg_pool", "float32", {"count_include_pads": False}),
        ("avg_pool", "float64", {}),
    ],
    ids=str,
)
def test_pools(target, method, kind, members, geometry):
    def pool(g, x):
        return getattr(g, method)(x, layout="NCHW", **geometry, **members)

    assert_agree(graph_of(pool, kind, (2, 2, "h", "w")), images(2, geometry, kind), [method])


@pytest.mark.parametrize(
    ("method", "kind"), [("max_pool", "float32"), ("max_pool", "int8"), ("avg_pool", "float32")]
)
@pytest.mark.parametrize(
    "geometry",
    [
        {"kernels": (2, 70), "strides": (3, 66), "pads": (2, 5, 0, 80)},
        {"kernels": (90, 3), "strides": (1, 1), "pads": (40, 1, 40, 1)},
    ],
    ids=str,
)
def test_large_pools(target, method, kind, geometry):
    def pool(g, x):
        return getattr(g, method)(x, layout="NCHW", **geometry)

    graph = graph_of(pool, kind, (2, 2, "h", "w"))
    assert_agree(graph, images(2, geometry, kind, extras=[(0, 0), (9, 300)]), [method])


def test_a_lone_byte_at_the_end_of_a_row_is_stored_alone(target):
    def pool(g, x):
        return g.sliding_max(x, axis=1, kernel=3, stride=5, pads=(1, 0))[0]

    x = whole_numbers(196, 4).astype(np.int8)
    assert_agree(graph_of(pool, "int8", x.shape), [x], ["cpu_sliding_max"])


def test_a_column_is_a_row():
    geometry = {"kernels": (3, 1), "strides": (2, 1), "pads": (2, 0, 1, 0)}
    layer = convolution(2, 3, group=1, dilation=(2, 1), **geometry)
    graph = graph_of(
        lambda g, x: g.max_pool(layer(g, x), layout="NCHW", **geometry), "float32", (2, 3, "h", 1)
    )
    assert_agree(graph, [whole_numbers(2, 3, 99, 1)], ["cpu_planar_convolution", "max_pool"])
    (pool,) = (op for op in glowpy.compile(graph).ir if op.mnemonic == "max_pool")
    assert pool.kernels == (1, 3)


def test_blocks_of_filters_keep_to_their_group(target):
    graph = graph_of(convolution(48, 2, group=2, kernels=(2, 2)), "float32", (2, 4, 3, 20))
    assert_agree(graph, [whole_numbers(2, 4, 3, 20)], ["cpu_planar_convolution"])


@pytest.mark.parametrize("axis", [2, 3])
@pytest.mark.parametrize(
    "members",
    [{"kernel": 2, "stride": 2}, {"kernel": 7, "stride": 5, "pads": (21, 20), "dilation": 3}],
    ids=str,
)
def test_sliding_maxima(target, members, axis):
    arrays = list(images(1, GEOMETRIES[1]))
    arrays.append(np.full_like(arrays[3], -np.inf))

    def both(g, x):
        return g.sliding_max(x, axis=axis, **members)

    shape = (2, 1, "h", "w")
    assert_agree(graph_of(both, "float32", shape), arrays, ["sliding_max"])
    alone = graph_of(lambda g, x: both(g, x)[0], "float32", shape)
    assert_agree(alone, arrays, ["cpu_sliding_max"])


def test_sums_do_not_depend_on_whether_sizes_are_compiled_in():
    x, blur = noise(1, 3, 40, 300), convolution(3, 1, 3, kernels=(5, 5))

    def layers(g, x):
        return g.avg_pool(blur(g, x), kernels=(36, 3), strides=(2, 2), layout="NCHW")

    fixed, symbolic = (compiled(layers, x=shape) for shape in (x.shape, ("n", 3, "h", "w")))
    np.testing.assert_array_equal(fixed.run({"x": x})["y"], symbolic.run({"x": x})["y"])


def test_many_channels_stay_first_only_between_channels_first_neighbours():
    depthwise, dense = (
        convolution(32, 1, 32, kernels=(3, 3)),
        convolution(32, 32, 1, kernels=(1, 1)),
    )
    alone = compiled(lambda g, x: g.relu(depthwise(g, x)), x=(1, 32, 9, 9))
    assert mnemonics(alone) == ["cpu_planar_convolution"]
    chained = compiled(lambda g, x: dense(g, g.relu(depthwise(g, x))), x=(1, 32, 9, 9))
    assert "cpu_planar_convolution" not in mnemonics(chained)


@pytest.mark.parametrize("shuffle", [(0, 2, 3, 1), (0, 3, 2, 1), (1, 2, 3, 0), (0, 1, 3, 2)])
@pytest.mark.parametrize("shape", [(2, 2, 2, 2), (1, 2, 2, 2), (2, 2, 1, 2), (2, 1, 2, 2)])
def test_only_a_move_of_the_channels_is_undone(shape, shuffle):
    def pool(g, x):
        return g.max_pool(g.transpose(x, shuffle=shuffle), kernels=(1, 2), pads=(0, 0, 0, 1))

    x = noise(*shape)
    padded = np.pad(x.transpose(shuffle), [(0, 0), (0, 0), (0, 1), (0, 0)], constant_values=-np.inf)
    expected = np.maximum(padded[:, :, 1:], padded[:, :, :-1])
    np.testing.assert_array_equal(compiled(pool, x=shape).run({"x": x})["y"], expected)

"""Activations that are quantized by block, and meet narrow weights in integer dot products."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import glowpy
import glowpy.ort
from glowpy import ir
from glowpy.graph import Builder, Graph
from glowpy_backends.cpu.instructions import CPUQuantizeBlocks
from glowpy_backends.cpu.layout.dots import byte_dot
from glowpy_backends.cpu.target import chosen_target
from tests.cpu.test_core import random

COLUMNS = 149
needs_dots = pytest.mark.skipif(not byte_dot(chosen_target()), reason="no dot product of bytes")


def noise(*shape):
    return random.standard_normal(shape, np.float32)


def rounded(x, size=32):
    """The definition: each block's largest magnitude becomes 127."""
    blocks = x.reshape(len(x), x.shape[1] // size, size)
    scales = abs(blocks).max(axis=-1, keepdims=True) / np.float32(127)
    return (np.rint(blocks / np.where(scales, scales, 1)) * scales.astype(float)).reshape(x.shape)


def layer(weights, scales, offsets, block_size, rows="m", **options):
    """The compiled layer, and the real weights."""
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", (rows, len(weights))))
    given = (None if a is None else g.constant("w", a) for a in (weights, scales, offsets))
    g.output("y", g.weight_only_mat_mul(x, *given, block_size=block_size))
    owners = np.arange(len(weights)) // block_size
    real = (weights.astype(float) - (0 if offsets is None else offsets[owners])) * scales[owners]
    return glowpy.compile(g.graph, **{"precision": "int8", **options}), real


def random_layer(low, high, dtype, offsets, depth=96, block_size=32, **options):
    shape = (-(-depth // block_size), COLUMNS)
    weights = random.integers(low, high + 1, (depth, COLUMNS)).astype(dtype)
    offsets = offsets and offsets(shape).astype(np.float32)
    return layer(weights, noise(*shape), offsets, block_size, **options)


def assert_product(model, x, real, size):
    expected = (rounded(x, size) if size else x) @ real
    bound = 4e-6 * abs(expected).max(initial=1)
    np.testing.assert_allclose(model.run({"x": x})["y"], expected, rtol=0, atol=bound)


def test_nibbles_with_zero_points_at_any_height(target):
    model, real = random_layer(0, 15, np.uint8, lambda shape: random.integers(0, 16, shape))
    for rows in (0, 1, 2, 13):
        assert_product(model, noise(rows, 96), real, 32 if byte_dot(target) else None)


@pytest.mark.parametrize("rows", [1, 7])
def test_extreme_bytes_do_not_saturate(target, rows):
    weights = random.choice(np.int8([-128, 127]), (64, COLUMNS))
    model, real = layer(weights, noise(1, COLUMNS), None, 64, rows)
    assert_product(model, np.sign(noise(rows, 64)), real, None)


@needs_dots
@pytest.mark.parametrize(
    ("low", "high", "dtype", "offsets", "depth", "block_size", "size"),
    [
        (-8, 7, np.int8, None, 160, 64, 32),
        (0, 3, np.uint8, lambda shape: np.full(shape, 2), 80, 16, 16),
        (0, 255, np.uint8, lambda shape: 99 * noise(*shape), 4160, 4160, 32),
        (-128, 127, np.int8, None, 77, 32, None),
    ],
    ids=["short last block", "blocks of 16", "several passes", "no whole blocks"],
)
def test_other_blocks(low, high, dtype, offsets, depth, block_size, size):
    model, real = random_layer(low, high, dtype, offsets, depth, block_size, rows=5)
    assert_product(model, noise(5, depth), real, size)


@needs_dots
def test_a_row_depends_on_neither_the_others_nor_the_threads():
    weights, scales = random.integers(-8, 8, (512, 300), np.int8), noise(16, 300)
    (one, _), (three, _) = (layer(weights, scales, None, 32, threads=n) for n in (1, 3))
    x = noise(300, 512)
    x[1, :32], x[2, 40], x[3, 511], x[4] = 0, np.nan, -np.inf, 0
    y = one.run({"x": x})["y"]
    np.testing.assert_array_equal(three.run({"x": x})["y"], y)
    np.testing.assert_array_equal(three.run({"x": x[1:2]})["y"], y[1:2])
    assert np.isfinite(y[:2]).all()
    assert not np.isfinite(y[2:4]).any()
    assert not y[4].any()


@needs_dots
def test_accuracy_level_counts_only_where_it_is_asked_to():
    codes, scales = random.integers(0, 256, (8, 2, 32), np.uint8), noise(8, 2)
    real = ((codes - 128.0) * scales[..., None]).reshape(8, 64).T
    nodes = [
        helper.make_node(
            "MatMulNBits", ["x", "b", "s"], [name], domain="com.microsoft",
            K=64, N=8, bits=8, block_size=32, accuracy_level=level,
        )
        for name, level in (("y", 4), ("z", 0))
    ]  # fmt: skip
    x, y, z = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [3, None]) for n in "xyz")
    weights = [numpy_helper.from_array(codes, "b"), numpy_helper.from_array(scales, "s")]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    proto = helper.make_model(
        helper.make_graph(nodes, "g", [x], [y, z], weights), opset_imports=opsets
    )
    feeds = {"x": noise(3, 64)}
    exact, coarse = feeds["x"] @ real, rounded(feeds["x"]) @ real
    for found, expected in [
        (glowpy.compile(proto).run(feeds).values(), [exact, exact]),
        (glowpy.compile(proto, precision="int8").run(feeds).values(), [coarse, coarse]),
        (glowpy.ort.InferenceSession(proto.SerializeToString()).run(None, feeds), [coarse, exact]),
    ]:
        np.testing.assert_allclose([*found], expected, rtol=0, atol=4e-6 * abs(exact).max())


@pytest.mark.parametrize(
    ("weights", "precision", "bits"),
    [("int4", "int8", 8), ("int8", None, 8), ("bfloat16", None, 16)],
)
def test_a_tied_table_is_held_once_in_its_narrow_form(weights, precision, bits):
    g, table = Builder(Graph()), noise(250, 128)
    rows = g.gather(g.constant("table", table), g.input("i", ir.TensorType("int64", ["n"])))
    g.output("rows", rows)
    g.output("y", g.mat_mul(rows, g.constant("copy", table.T.copy())))
    model = glowpy.compile(g.graph, weights=weights, precision=precision)
    held = {id(value.data): value.data for value in model.ir.declared if value.data is not None}
    assert 8 * sum(each.nbytes for each in held.values()) < 1.2 * bits * table.size
    found = model.run({"i": np.arange(-250, 250)})
    for name, expected in (("rows", table), ("y", table @ table.T)):
        bound = 0.01 * abs(expected).max()
        np.testing.assert_allclose(found[name], np.vstack([expected] * 2), rtol=0, atol=bound)
    with pytest.raises(glowpy.GlowError, match="an index is out of range"):
        model.run({"i": np.array([250])})


@needs_dots
def test_projections_share_a_quantized_input_until_it_changes():
    weights = random.integers(-8, 8, (3, 32, 32), np.int8)
    function = ir.Function("projections")
    b, type = ir.Builder(function), ir.TensorType("float32", (2, 32))
    x, scales = b.alloc_activation(type), b.constant("scales", np.ones((1, 32), np.float32))
    b.copy(x, b.input("given", type))
    for number, matrix in enumerate(weights):
        if number == 2:
            b.relu(x, x)
        y = b.output(f"y{number}", type)
        b.weight_only_mat_mul(y, x, b.constant(f"w{number}", matrix), scales, block_size=32)
    b.dealloc_activation(x)
    model, given = glowpy.compile(function, precision="int8", passes=[]), noise(2, 32)
    assert sum(isinstance(op, CPUQuantizeBlocks) for op in model.ir) == 2
    expected = np.stack(list(map(rounded, (given, given, given.clip(0))))) @ weights
    np.testing.assert_allclose([*model.run({"given": given}).values()], expected, atol=1e-4)

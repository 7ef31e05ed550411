"""Products on each kind of dot product, where sums would saturate if they could."""

import re
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.codegen.machines import Machine, _with_arm_features
from glowpy.graph import Builder, Graph
from glowpy.graph.emission import emit
from glowpy_backends.cpu import CpuBackend
from glowpy_backends.cpu.layout import dots
from glowpy_backends.cpu.layout.integer_winograd import is_exact_for
from glowpy_backends.cpu.target import chosen_target, known_targets
from tests.conftest import RUNNABLE_TARGETS
from tests.cpu.test_attention import attention_graph, feeds_for
from tests.cpu.test_attention import expected as attended

random = np.random.default_rng(0)
EMULATED = {"unsigned by signed": ir.ElemKind.UINT8, "signed by signed": ir.ElemKind.INT8}


def emulate(monkeypatch, left):
    """The host takes the packing and the schedule of another's dot product, with its definition."""
    dot = next(
        dots.Dot(dot.left, dot.right, None, dot.is_exact_for)
        for *_, dot in dots.DOTS
        if dot.left is left
    )
    target = chosen_target()
    monkeypatch.setattr(dots, "DOTS", [("emulated", target.vector_bytes, dot)])
    monkeypatch.setattr(type(target), "has", lambda self, feature: feature == "emulated")


def distinct_targets():
    """The host's own, by the empty name, and those that it can run with other dot products."""
    targets = {"": chosen_target(), **{name: known_targets()[name] for name in RUNNABLE_TARGETS}}
    return {tuple(dots.dots_of(t)[:-1]): name for name, t in reversed(targets.items())}.values()


@pytest.fixture(params=[*distinct_targets(), *EMULATED], ids=lambda name: name or "host")
def processor(request, monkeypatch):
    if request.param in EMULATED:
        emulate(monkeypatch, EMULATED[request.param])
    elif request.param:
        monkeypatch.setenv("GLOWPY_TARGET", request.param)


def extremes(shape, dtype, limits=None):
    """Long runs of the lowest and of the highest code, and a few codes in between."""
    low, high = limits or (np.iinfo(dtype).min, np.iinfo(dtype).max)
    runs = random.choice([low, high], (*shape[:-1], 1)).repeat(shape[-1], axis=-1)
    return np.where(random.random(shape) < 0.9, runs, random.integers(low, high, shape)).astype(
        dtype
    )


def product(dtype, weights, offsets, rows=1, zero=None):
    g = Builder(Graph())
    x = g.input("x", ir.TensorType(dtype, (rows, len(weights))))
    zero = g.input("zero", ir.TensorType(dtype, ())) if zero is None else g.constant("zero", zero)
    g.output("y", g.integer_mat_mul(x, g.constant("w", weights), zero, g.constant("o", offsets)))
    return g.graph


def mnemonics(model):
    return {op.mnemonic for op in model.ir}


def assert_exact(dtype, weights, offset, rows, sizes):
    offsets = np.full(weights.shape[1], offset, weights.dtype)
    model = glowpy.compile(product(dtype, weights, offsets, rows), threads=2)
    assert "cpu_dot_convolution" in mnemonics(model)
    for size in sizes:
        x = extremes((size, len(weights)), dtype)
        for zero in np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype):
            expected = (x.astype(float) - zero) @ (weights.astype(float) - offsets)
            np.testing.assert_array_equal(model.run({"x": x, "zero": zero})["y"], expected)


def test_products_of_any_height_are_exact():
    assert_exact(np.uint8, extremes((70, 9001), np.int8).T, 0, "m", sizes=(0, 1, 2, 7, 23))


def test_weights_of_7_8_and_9_bits_are_exact(processor):
    assert_exact(np.uint8, extremes((16, 9000), np.int8).T, 0, 1, sizes=[1])
    assert_exact(np.int8, extremes((16, 9000), np.int8, (-64, 64)).T, 0, 6, sizes=[6])
    assert_exact(np.uint8, extremes((16, 9000), np.uint8).T, 255, 6, sizes=[6])


def test_one_pair_that_could_saturate_is_enough():
    weights = np.zeros((8, 3), np.int8)
    weights[4:6, 1] = 64, 65
    model = glowpy.compile(product(np.uint8, weights, np.zeros(3, np.int8)))
    feeds = {"x": np.full((1, 8), 255, np.uint8), "zero": np.uint8(0)}
    assert model.run(feeds)["y"].tolist() == [[0, 255 * 129, 0]]


def test_rectified_codes_are_exact_wherever_one_large_pair_lies():
    weights = extremes((32, 148), np.int8).T
    graph = product(np.uint8, weights, np.zeros(32, np.int8), "m", zero=np.uint8(0))
    model = glowpy.compile(graph, threads=2)
    for rows, row, column in [(1, 0, 0), (13, 0, 2), (13, 12, 146), (600, 301, 64), (600, 599, 70)]:
        for pair in ((127, 128), (255, 0), (255, 2), (129, 130), (255, 255)):
            x = random.integers(0, 128, (rows, 148)).astype(np.uint8)
            x[row, column : column + 2] = pair
            np.testing.assert_array_equal(model.run({"x": x})["y"], x.astype(float) @ weights)


def test_long_sums_of_mostly_zeros_are_exact():
    weights = extremes((70, 5000), np.int8).T
    graph = product(np.int8, weights, np.zeros(70, np.int8), 13, zero=np.int8(-128))
    model = glowpy.compile(graph, threads=2)
    for density in (0, 0.1, 0.9):
        x = np.where(random.random((13, 5000)) < density, extremes((13, 5000), np.int8), -128)
        np.testing.assert_array_equal(model.run({"x": x})["y"], (x + 128.0) @ weights)


def assert_equals_the_interpreter(dtype, zero, filter, **members):
    x = extremes((2, 6, 9, filter[3] * members.get("group", 1)), dtype)
    g = Builder(Graph())
    sums = g.integer_convolution(
        g.input("x", ir.TensorType(dtype, x.shape)),
        g.constant("w", extremes(filter, np.int8)),
        g.constant("zero", dtype(zero)),
        g.constant("offsets", np.zeros(filter[0], np.int8)),
        kernels=filter[1:3],
        **members,
    )
    g.output("y", sums)
    model, reference = (glowpy.compile(g.graph, backend) for backend in ("cpu", "interpreter"))
    assert "integer_convolution" not in mnemonics(model)
    np.testing.assert_array_equal(model.run({"x": x})["y"], reference.run({"x": x})["y"])


def test_padding_stands_for_the_offset(processor):
    assert_equals_the_interpreter(np.uint8, 255, (9, 5, 4, 3), pads=(2, 1, 2, 3), strides=(2, 2))
    assert_equals_the_interpreter(np.uint8, 0, (16, 3, 3, 20), pads=(1, 2, 1, 0))


def test_words_straddle_the_pixels_of_few_channels(processor):
    assert_equals_the_interpreter(np.int8, 3, (20, 2, 7, 3), pads=(0, 3, 0, 3), strides=(1, 2))
    assert_equals_the_interpreter(np.uint8, 0, (20, 3, 5, 1))


def test_groups_and_single_channels():
    window = {"pads": (1, 1, 3, 3), "dilation": (2, 3)}
    assert_equals_the_interpreter(np.int8, -3, (12, 2, 3, 5), group=3, **window)
    assert_equals_the_interpreter(np.int8, 127, (16, 3, 3, 1), group=16, **window)
    assert_equals_the_interpreter(np.uint8, 9, (15, 3, 3, 1), group=5, **window)


@pytest.mark.parametrize(
    ("dtype", "zero", "image", "filters", "pads"),
    [
        (np.uint8, 0, (2, 30, 33, 66), 70, (1, 1, 1, 1)),
        (np.int8, 9, (1, 27, 29, 112), 128, (0, 2, 1, 0)),
    ],
    ids=["by blocks", "by steps"],
)
def test_winograd_is_exact_up_to_its_largest_sums(processor, dtype, zero, image, filters, pads):
    filter = extremes((filters, 3, 3, image[-1]), np.int8)
    filter[:2] = np.int8([127, -128]).reshape(2, 1, 1, 1)
    x = extremes(image, dtype)
    x[0, :9, :9] = np.iinfo(dtype).max
    g = Builder(Graph())
    operands = g.constant("w", filter), g.constant("zero", dtype(zero))
    offsets = g.constant("offsets", np.zeros(filters, np.int8))
    src = g.input("x", ir.TensorType(dtype, x.shape))
    g.output("y", g.integer_convolution(src, *operands, offsets, kernels=(3, 3), pads=pads))
    model = glowpy.compile(g.graph, threads=2)
    has_pairs = dots.find_dot(chosen_target(), ir.ElemKind.INT16).instruction is not None
    assert ("cpu_winograd_convolution" in mnemonics(model)) == has_pairs
    centred = np.pad(x.astype(float) - zero, [(0, 0), pads[::2], pads[1::2], (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(centred, (3, 3), axis=(1, 2))
    expected = np.tensordot(windows, filter.transpose(3, 1, 2, 0).astype(float), 3)
    np.testing.assert_array_equal(model.run({"x": x})["y"], expected)


def test_winograd_declines_what_would_overflow():
    def filled(channels, weight):
        return np.full((1, 3, 3, channels), weight, np.int16)

    assert is_exact_for(filled(114, -128)) and not is_exact_for(filled(116, -128))
    assert is_exact_for(filled(2, 227)) and not is_exact_for(filled(2, 228))


def float_layers(filter, weights):
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", (1, 4, 4, filter.shape[-1])))
    bias = g.constant("b", np.ones(len(filter), np.float32))
    image = g.convolution(x, g.constant("f", filter), bias, kernels=(3, 3), pads=(1, 1, 1, 1))
    g.output("image", image)
    g.output("rows", g.mat_mul(g.reshape(x, (16, len(weights))), g.constant("w", weights)))
    return g.graph


def test_bfloat16_precision_rounds_both_operands(bfloat16):
    x, *weights = (
        random.standard_normal(s, np.float32) for s in ((1, 4, 4, 19), (21, 3, 3, 19), (19, 21))
    )
    rounded = [in_bfloat16(array) for array in (x, *weights)]
    expected = glowpy.compile(float_layers(*rounded[1:]), "interpreter").run({"x": rounded[0]})
    actual = glowpy.compile(float_layers(*weights), precision="bfloat16").run({"x": x})
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], rtol=0, atol=3e-5)
    assert "cpu_dot_convolution" not in mnemonics(glowpy.compile(float_layers(*weights)))


@pytest.fixture(params=["host", "emulated"])
def bfloat16(request, monkeypatch):
    if request.param == "emulated":
        emulate(monkeypatch, ir.ElemKind.BFLOAT16)
    elif dots.find_dot(chosen_target(), ir.ElemKind.BFLOAT16) is None:
        pytest.skip("this processor has no dot product of bfloat16")


def in_bfloat16(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float32)


def test_bfloat16_products_skip_the_zeros_of_a_relu(bfloat16):
    weights = random.standard_normal((200, 150), np.float32)
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", (29, 200)))
    g.output("y", g.mat_mul(g.relu(x), g.constant("w", weights)))
    model = glowpy.compile(g.graph, precision="bfloat16")
    assert ("sparse=true" in str(model.ir)) == chosen_target().skips_zeros
    for mean in (-1.5, 2):
        x = random.normal(mean, 1, (29, 200)).astype(np.float32)
        expected = in_bfloat16(np.maximum(x, 0)).astype(float) @ in_bfloat16(weights)
        np.testing.assert_allclose(model.run({"x": x})["y"], expected, rtol=0, atol=2e-4)


def test_bfloat16_attention_rounds_only_its_second_product(bfloat16):
    model = glowpy.compile(attention_graph(37, 21), precision="bfloat16")
    for keys in (1, 96, 99):
        feeds = feeds_for(40, keys, 37, 21)
        feeds["query"] *= 30
        rounded = feeds | {"values": in_bfloat16(feeds["values"])}
        y = model.run(feeds)["y"]
        bound = 2**-8 * attended(**rounded | {"values": abs(rounded["values"])}) + 1e-4
        assert (abs(y - attended(**rounded)) <= bound).all()
        assert keys > 1 or np.array_equal(y[:, 0, ::2], rounded["values"][:, :, 0])


def test_an_arm_host_is_asked_for_its_dot_product(monkeypatch):
    arm = Machine("aarch64-unknown-linux-gnu", "generic", "+neon")
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"found": ["ASIMDDP"]}})
    host = replace(known_targets()["neon"], machine=_with_arm_features(arm))
    assert dots.dots_of(host)[0].left is ir.ElemKind.INT8


def integers(limit, offset=0, **options):
    weights = extremes((64, 16), np.int8, (-limit, limit))
    return product(np.uint8, weights, np.full(16, offset, np.int8), **options)


def floats():
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", (1, 64)))
    g.output("y", g.mat_mul(x, g.constant("w", np.ones((64, 16), np.float32))))
    return g.graph


@pytest.mark.parametrize(
    ("name", "features", "graph", "instruction"),
    [
        ("avx512", "+avx512vnni", integers(127), r"vpdpbusd\s.*zmm"),
        ("avx512", "+avx512vnni", integers(127, offset=9), r"vpdpwssd\s.*zmm"),
        ("avx512", "", integers(64), r"vpmaddubsw\s.*zmm"),
        ("avx512", "", integers(127), r"vpmaddwd\s.*zmm"),
        ("avx512", "", integers(127, rows=6, zero=np.uint8(0)), r"vpmaddubsw\s.*zmm"),
        ("avx512", "+avx512bf16", floats(), r"vdpbf16ps\s.*zmm"),
        ("avx2", "+avxvnni", integers(127), r"vpdpbusd\s.*ymm"),
        ("avx2", "+avxvnni", integers(127, offset=9), r"vpdpwssd\s.*ymm"),
        ("neon", "+dotprod", integers(127), r"sdot\s"),
        ("neon", "+bf16", floats(), r"bfdot\s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_processors_get_their_instruction(name, features, graph, instruction):
    target = known_targets()[name]
    features = ",".join(filter(None, (target.machine.features, features)))
    backend = CpuBackend(replace(target, machine=target.machine._replace(features=features)))
    backend.lower_in_bfloat16(function := emit(graph))
    op = next(op for op in function if op.mnemonic == "cpu_dot_convolution")
    assert re.search(instruction, backend.listing(op, "assembly"))

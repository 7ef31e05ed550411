"""What ONNX Runtime's quantizer writes runs on integer kernels, and `weights=` on narrow ones."""

from collections import Counter

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import glowpy
from glowpy import ir
from glowpy.compiler.pipeline import evaluate
from glowpy.graph import Builder, Graph
from glowpy.graph.emission import emit
from glowpy.graph.passes import optimise
from tests.importer.models import check, mnemonics, noise, parse, reference
from tests.importer.operators.quantization import codes

IMAGE = {"x": noise(2, 3, 8, 8)}
NETWORK = parse(
    """(float[2, 3, 8, 8] x) => (float[2, 10] y) {
        a = Conv<pads=[1, 1, 1, 1]>(x, stem, bias)
        b = Relu(a)
        c = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(b)
        d = Conv(c, mix)
        e = Add(c, d)
        h = Conv(e, side)
        f = Concat<axis=1>(e, h)
        g = Flatten(f)
        y = Gemm<transB=1>(g, head, shift)
    }""",
    stem=noise(8, 3, 3, 3),
    bias=noise(8),
    mix=noise(8, 8, 1, 1) / 3,
    side=noise(8, 8, 1, 1, seed=1) / 3,
    head=noise(10, 256),
    shift=noise(10),
)
LAYER = "(float[6, 96] x) => (float[6, 40] y) { y = Gemm(x, w, b) }"
WEIGHTS, BIAS, ROWS = noise(96, 40), noise(40), {"x": noise(6, 96)}


class Batches(quantization.CalibrationDataReader):
    def __init__(self):
        self._left = [IMAGE]

    def get_next(self):
        return self._left.pop() if self._left else None


def statically_quantized(folder, format, activations):
    """With weights of 7 bits, on which the oracle's own sums cannot saturate."""
    onnx.save(NETWORK, folder / "float.onnx")
    quantization.quantize_static(
        folder / "float.onnx",
        folder / "int8.onnx",
        Batches(),
        quant_format=quantization.QuantFormat[format],
        activation_type=quantization.QuantType[activations],
        per_channel=True,
        reduce_range=True,
    )
    return onnx.load(folder / "int8.onnx")


@pytest.mark.parametrize(("format", "activations"), [("QDQ", "QInt8"), ("QOperator", "QUInt8")])
def test_static_files_keep_to_codes_between_layers(tmp_path, format, activations):
    model = statically_quantized(tmp_path, format, activations)
    compiled, interpreted = (glowpy.compile(model, backend) for backend in ("cpu", "interpreter"))
    assert Counter(mnemonics(compiled))["cpu_dot_convolution"] == 4
    held = {v.type.kind for op in compiled.ir for v in op.writes if v.type.rank == 4}
    assert all(kind.is_integer and kind.bits <= 16 for kind in held)
    assert format != "QDQ" or str(compiled.ir).count("element_div") == 1, "only the input's is left"

    y, expected = compiled.run(IMAGE)["y"], reference(model, IMAGE)["y"]
    np.testing.assert_array_equal(y, interpreted.run(IMAGE)["y"])
    (step,) = (t.float_data[0] for t in model.graph.initializer if t.name == "y_scale")
    np.testing.assert_allclose(y, expected, rtol=0, atol=1.01 * step)


def test_the_dynamic_form(tmp_path):
    onnx.save(parse(LAYER, w=WEIGHTS, b=BIAS), tmp_path / "float.onnx")
    quantization.quantize_dynamic(tmp_path / "float.onnx", tmp_path / "q.onnx", reduce_range=True)
    compiled = check(onnx.load(tmp_path / "q.onnx"), ROWS)
    assert "cpu_dot_convolution" in mnemonics(compiled)


@pytest.mark.parametrize(
    ("dtype", "shape", "blocks", "attributes"),
    [
        (np.int8, (96, 40), (40,), ""),
        (ml_dtypes.int4, (256, 1040), (2, 1040), "<axis=0, block_size=128>"),
    ],
    ids=["by column", "in blocks"],
)
def test_codes_that_meet_floats_stay_codes(dtype, shape, blocks, attributes):
    model = parse(
        f"""(float[1, {shape[0]}] x) => (float[1, {shape[1]}] y) {{
            w = DequantizeLinear{attributes}(q, s, z)
            y = MatMul(x, w)
        }}""",
        opset=21,
        q=codes(*shape, dtype=dtype),
        s=noise(*blocks) / 1000,
        z=codes(*blocks, dtype=dtype),
    )
    assert mnemonics(check(model, {"x": noise(1, shape[0])})) == ["cpu_weight_only_mat_mul"]


def test_a_float16_file_keeps_its_weights(backend):
    half = {"w": WEIGHTS.astype(np.float16), "b": BIAS.astype(np.float16)}
    model = parse(LAYER.replace("float", "float16"), **half)
    compiled = check(model, {"x": ROWS["x"].astype(np.float16)}, backend=backend)
    assert any(name.endswith("weight_only_mat_mul") for name in mnemonics(compiled))


def graph_of(build, x_type):
    g = Builder(Graph())
    g.output("y", build(g, g.input("x", x_type)))
    return g.graph


def decoded(g, stored, scale, offset=0):
    real = g.convert_to(stored, stored.type.with_kind("float32"))
    centred = g.subtract(real, g.constant("offset", np.float32(offset)))
    return g.multiply(centred, g.constant("scale", np.float32(scale)))


def times_codes(g, x, depth=4, scale=0.5):
    return g.mat_mul(x, decoded(g, g.constant("w", np.full((depth, 4), -128, np.int8)), scale))


@pytest.mark.parametrize(
    ("build", "depth"),
    [
        (lambda g, x: times_codes(g, decoded(g, x, [1, 2, 3, 4])), 4),
        (lambda g, x: times_codes(g, decoded(g, x, 2), scale=[[1], [2], [3], [4]]), 4),
        (lambda g, x: times_codes(g, decoded(g, x, 2, offset=0.5)), 4),
        (lambda g, x: times_codes(g, decoded(g, x, 2, offset=256)), 4),
        (lambda g, x: times_codes(g, decoded(g, x, 2), depth=70000), 70000),
    ],
    ids=["left scales vary", "right scales vary", "no whole offset", "no code", "int32 overflows"],
)
def test_products_that_integers_would_get_wrong_are_left(build, depth):
    graph = graph_of(build, ir.TensorType("uint8", (2, depth)))
    optimise(graph, evaluate)
    assert "integer_mat_mul" not in [node.mnemonic for node in graph.nodes]


@pytest.mark.parametrize(("scale", "pad"), [(-1, 0), (1, 2)], ids=["negative", "all padding"])
def test_pools_whose_largest_code_is_not_the_answer(scale, pad):
    def pooled(g, x):
        return g.max_pool(decoded(g, x, scale, offset=7), kernels=(2, 2), pads=(pad, 0, 0, 0))

    x = np.uint8([1, 2, 3, 4]).reshape(1, 2, 2, 1)
    model = glowpy.compile(graph_of(pooled, ir.TensorType("uint8", x.shape)))
    assert model.run({"x": x})["y"].ravel().tolist() == ([6] if scale < 0 else [0, -5, -3])


def test_a_hand_built_pair_feeds_an_integer_product_and_keeps_its_nan():
    def layer(g, x):
        stored = g.quantize(x, ir.TensorType("uint8q", x.type.shape, 0.25, 100))
        return times_codes(g, g.dequantize(stored, x.type))

    model = glowpy.compile(graph_of(layer, ir.TensorType("float32", (1, 4))))
    assert "cpu_dot_convolution" in mnemonics(model)
    y = model.run({"x": np.float32([[np.nan, 1.1, -99, 0.125]])})["y"]
    assert y.tolist() == [[(0 + 1 - 25 + 0) * -64] * 4]


@pytest.mark.parametrize(
    ("format", "bound"),
    [("bfloat16", 2**-8), ("float16", 2**-11), ("int8", 2**-7)],
)
def test_each_weight_moves_by_one_step_at_most(format, bound):
    weights = WEIGHTS * np.float32([0, 1e-3, 1e3, *[1] * 37])
    model = glowpy.compile(parse(LAYER, w=weights, b=0 * BIAS), weights=format)
    rows = np.split(np.eye(96, dtype=np.float32), 16)
    seen = np.concatenate([model.run({"x": x})["y"] for x in rows])
    assert (np.abs(seen - weights) <= 1.001 * bound * np.abs(weights).max(axis=0)).all()
    assert not np.array_equal(seen, weights)


@pytest.mark.parametrize("form", [lambda graph: graph, emit], ids=["graph", "function"])
def test_int4_leaves_the_last_layer_in_8_bits_and_is_saved(form, tmp_path):
    def layers(g, x):
        hidden = g.mat_mul(x, g.constant("w", WEIGHTS))
        return g.mat_mul(hidden, g.constant("head", WEIGHTS.T))

    source = form(graph_of(layers, ir.TensorType("float32", (6, 96))))
    glowpy.compile(source, weights="int4").save(tmp_path / "m.glow")
    model, exact = (glowpy.load(tmp_path / "m.glow", weights=w) for w in (None, "float32"))
    assert [op.nibbles for op in model.ir if op.mnemonic.startswith("cpu")] == [True, False]
    assert not any(
        value.type.size == WEIGHTS.size and value.type.kind.is_float for value in model.ir.declared
    )
    y, expected = (each.run(ROWS)["y"] for each in (model, exact))
    assert 0.01 < np.linalg.norm(y - expected) / np.linalg.norm(expected) < 0.12


@pytest.mark.parametrize(("format", "weight"), [("float16", 1e5), ("int8", np.inf)])
def test_a_matrix_that_the_format_cannot_hold_stays_as_it_is(format, weight):
    weights = WEIGHTS.copy()
    weights[3, 3] = weight
    check(parse(LAYER, w=weights, b=BIAS), ROWS, weights=format)


@pytest.mark.parametrize(
    ("option", "cause"),
    [({"weights": "int3"}, "int3"), ({"weights": [8]}, "weights"), ({"precision": "half"}, "half")],
)
def test_unknown_formats_are_refused(option, cause):
    with pytest.raises(glowpy.GlowError, match=cause):
        glowpy.compile(parse(LAYER, w=WEIGHTS, b=BIAS), **option)

"""What a quantized model computes, against the same arithmetic in numpy."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import glowpy
from glowpy.graph import Builder, Graph
from glowpy.ir import TensorType
from glowpy.quantization import quantize
from tests.importer.models import noise, parse, reference
from tests.quantization.models import (
    BATCHES,
    B,
    V,
    W,
    distance,
    nodes,
    perceptron,
    run,
    statuses,
)

DIGITS = Path(__file__).parents[2] / "examples" / "digits"
SEEN = np.concatenate([feeds["x"] for feeds in BATCHES])


def rounded(x, seen):
    low, high = min(seen.min(), 0), max(seen.max(), 0)
    scale = (high - low) / 255
    zero = np.rint(-low / scale)
    return (np.clip(np.rint(x / scale) + zero, 0, 255) - zero) * scale


def rounded_weights(w, axis=0):
    scale = abs(w).max(axis, keepdims=True) / 127
    steps = w / scale
    codes = np.rint(steps)
    for wanted, column in zip(steps.T, codes.T, strict=True):
        while abs(surplus := (wanted - column).sum()) > 0.5:
            column[np.argmax((wanted - column) * surplus)] += np.sign(surplus)
    return codes * scale


def hidden(x):
    return np.maximum(x @ W + B, 0)


@pytest.mark.parametrize("per_channel", [True, False])
def test_the_result_is_that_of_rounded_operands(per_channel, backend):
    quantized = quantize(perceptron(), iter(BATCHES), ranges="minmax", per_channel=per_channel)
    w, v = (rounded_weights(each, 0 if per_channel else None) for each in (W, V))
    model = glowpy.compile(quantized, backend)
    assert (list(model.inputs), list(model.outputs)) == (["x"], ["y"])
    for x in (noise(1, 8), 2 * noise(5, 8)):
        expected = rounded(np.maximum(rounded(x, SEEN) @ w + B, 0), hidden(SEEN)) @ v
        np.testing.assert_allclose(model.run({"x": x})["y"], expected, atol=1e-4)


def test_the_report_gives_each_layers_own_error_and_the_outputs():
    quantized = quantize(perceptron(), BATCHES, ranges="minmax")
    first, second = quantized.report.layers
    assert (first.name, first.kind, second.name, second.kind) == ("hidden", "Gemm", "y", "MatMul")
    exact = hidden(SEEN)
    expected = [
        distance(rounded(SEEN, SEEN) @ rounded_weights(W) + B, SEEN @ W + B),
        distance(rounded(exact, exact) @ rounded_weights(V), exact @ V),
        distance(run(quantized, {"x": SEEN})["y"], exact @ V),
    ]
    found = [first.error, second.error, quantized.report.outputs["y"]]
    np.testing.assert_allclose(found, expected, rtol=1e-3)
    assert f"hidden  Gemm    quantized  {first.error:.3%}\n" in str(quantized.report)


def test_the_profile_counts_every_batch_even_if_they_share_an_array():
    def refilled(x=SEEN[:16].copy()):  # noqa: B008
        for feeds in BATCHES:
            x[...] = feeds["x"]
            yield {"x": x}

    histogram = quantize(perceptron(), refilled()).profile.tensors["x"]
    assert (histogram.low, histogram.high) == (SEEN.min(), SEEN.max())
    assert sum(histogram.counts) == SEEN.size


def test_power_of_two_scales():
    quantized = quantize(perceptron(), BATCHES, schema="power-of-two")
    types = [node.dest.type for node in nodes(quantized, "quantize")]
    scales = [value.data.ravel() for value in quantized.constants() if "scale" in value.name]
    assert [type.offset for type in types] == [0, 0]
    assert set(np.frexp(np.hstack([*scales, *(type.scale for type in types)]))[0]) == {0.5}
    assert quantized.report.outputs["y"] < 0.05


@pytest.mark.parametrize("ranges", ["percentile", "kl"])
def test_clipping_an_outlier_serves_the_other_values(ranges):
    x = noise(4096, 8)
    x[0, 0] = 40
    whole = quantize(perceptron(), [{"x": x}], ranges="minmax")
    clipped = quantize(perceptron(), profile=whole.profile, ranges=ranges)
    errors = [distance(run(q, {"x": SEEN})["y"], hidden(SEEN) @ V) for q in (clipped, whole)]
    assert errors[0] < errors[1] / 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ranges", ["mse", "minmax", "percentile", "kl"])
@pytest.mark.parametrize(("x", "w"), [(0, 1), (3, 0), (0, 0), (-2, 0.5)])
def test_constant_tensors(x, w, ranges):
    model = perceptron(np.full_like(W, w), np.ones_like(B), np.ones_like(V))
    feeds = {"x": np.full((2, 8), x, np.float32)}
    quantized = quantize(model, [feeds], ranges=ranges)
    np.testing.assert_allclose(run(quantized, feeds)["y"], reference(model, feeds)["y"], 1e-5)
    assert quantized.report.outputs["y"] < 1e-5


@pytest.mark.parametrize(
    ("entry", "left"),
    [("hidden", "hidden"), ("hid*", "hidden"), ("MatMul", "y"), ("FullyConnected", "hidden")],
)
def test_exclusion(entry, left):
    quantized = quantize(perceptron(), BATCHES, exclude=[entry])
    assert statuses(quantized) == {"hidden": "quantized", "y": "quantized", left: "excluded"}
    exact = W if left == "hidden" else V
    assert any(np.array_equal(value.data, exact) for value in quantized.constants())
    assert len(nodes(quantized, "quantize")) == 1


def test_the_budget_spares_the_layer_that_harms_the_output():
    """A huge hidden unit that the next layer ignores takes all of that layer's codes."""
    b, v = B.copy(), V.copy()
    b[0], v[0] = 300, 0
    model = perceptron(b=b, v=v)
    assert quantize(model, BATCHES).report.outputs["y"] > 0.05

    quantized = quantize(model, BATCHES, max_error=0.02)
    assert statuses(quantized) == {"hidden": "quantized", "y": "sensitive"}
    error = distance(run(quantized, {"x": SEEN})["y"], reference(model, {"x": SEEN})["y"])
    assert 0 < error <= 0.02
    assert quantized.report.layers[0].sensitivity == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize(("max_error", "status"), [(0, "sensitive"), (0.5, "quantized")])
def test_the_extremes_of_the_budget(max_error, status):
    quantized = quantize(perceptron(), BATCHES, max_error=max_error)
    assert set(statuses(quantized).values()) == {status}
    assert quantized.report.outputs["y"] <= max_error


def test_shared_weights_are_stored_once():
    graph = "(float[N,8] x) => (y) { h = Gemm<transB=1>(x, w, b)  y = Gemm<transB=1>(h, w, b) }"
    quantized = quantize(parse(graph, w=W, b=B), BATCHES)
    assert [v.type.dtype for v in quantized.constants() if v.type.size == W.size] == [np.int8]


def test_outputs_that_no_node_computes_and_a_model_without_layers():
    model = parse("(float[N,8] x) => (b, y, x) { y = Neg(x) }", b=B)
    quantized = quantize(model, BATCHES)
    assert (quantized.report.layers, quantized.report.outputs) == ([], {"b": 0, "y": 0, "x": 0})
    results = run(quantized, {"x": SEEN})
    np.testing.assert_equal(list(results.items()), [("b", B), ("y", -SEEN), ("x", SEEN)])


def test_a_graph_is_not_changed_and_a_compiled_model_gives_the_same():
    g = Builder(Graph())
    x = g.input("x", TensorType("float32", ("N", 8)))
    active = g.relu(g.fully_connected(x, g.constant("w", W), g.constant("b", B)))
    g.output("y", g.mat_mul(active, g.constant("v", V)))
    before = str(g.graph)
    models = perceptron(), g.graph, glowpy.compile(perceptron())
    first, *others = (run(quantize(model, BATCHES), {"x": SEEN}) for model in models)
    np.testing.assert_equal(others, [first, first])
    assert str(g.graph) == before


def test_a_guess_that_the_data_breaks_is_replaced_and_then_required():
    model = parse("(float[N,8] x, float[M,8] z) => (y) { s = Add(x, z)  y = MatMul(s, v) }", v=V)
    feeds = {"x": SEEN, "z": SEEN[:1]}
    compiled = glowpy.compile(quantize(model, [feeds]))
    fewer = {"x": SEEN[:3], "z": SEEN[:1]}
    assert distance(compiled.run(fewer)["y"], reference(model, fewer)["y"]) < 0.02
    with pytest.raises(glowpy.GlowError, match=r"quantized for other shapes.* M = 48"):
        compiled.run({"x": SEEN, "z": SEEN})


@pytest.mark.parametrize(
    ("exclude", "carriers"), [([], {"pooled", "sum"}), (["Add", "pooled"], set())]
)
def test_codes_go_through_pooling_and_residual_additions(exclude, carriers):
    graph = """(float[N,4,6,6] x) => (y) {
        first = Conv<pads=[1,1,1,1]>(x, w)  pooled = MaxPool<kernel_shape=[2,2]>(first)
        second = Conv<pads=[1,1,1,1]>(pooled, w)  sum = Add(second, pooled)  y = Relu(sum) }"""
    model, feeds = parse(graph, w=noise(4, 4, 3, 3)), {"x": noise(3, 4, 6, 6)}
    quantized = quantize(model, [feeds], exclude=exclude)
    decoded = {node.dest for node in nodes(quantized, "dequantize")}
    readers = {node.name for node in quantized.nodes if decoded.intersection(node.reads)}
    assert readers == {"first", "second", *carriers}
    assert distance(run(quantized, feeds)["y"], reference(model, feeds)["y"]) < 0.02


def test_the_digits_model_keeps_its_accuracy_at_a_third_of_the_size(tmp_path):
    with np.load(DIGITS / "held_out.npz") as held_out:
        feeds, labels = {"images": held_out["images"]}, held_out["labels"]
    quantized = quantize(DIGITS / "digits.onnx", [{"images": feeds["images"][:100]}])
    glowpy.compile(quantized).save(tmp_path / "digits.glow")
    logits = glowpy.load(tmp_path / "digits.glow").run(feeds)["logits"]
    expected = reference(onnx.load(DIGITS / "digits.onnx"), feeds)["logits"]
    lost = np.mean(expected.argmax(1) == labels) - np.mean(logits.argmax(1) == labels)
    assert lost <= 0.005
    assert distance(logits, expected) < 0.02
    assert (tmp_path / "digits.glow").stat().st_size < 0.4 * (DIGITS / "digits.onnx").stat().st_size

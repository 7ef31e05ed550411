import numpy as np
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.quantization import quantize
from tests.importer.models import noise, parse
from tests.quantization.models import BATCHES, V, W, perceptron, statuses

X = BATCHES[0]["x"]


def spoiled(value):
    x = X.copy()
    x[2, 5] = value
    return {"x": x}


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "the calibration data is empty"),
        ([{"x": X[:0]}], "the calibration data is empty"),
        (None, "needs calibration data"),
        ({"x": X}, r"an iterable of feeds, not dict\n.*\[\{'x': array\}"),
        ([X], "batch 0: expected a dict"),
        ([{"x": X}, spoiled(np.nan)], r"batch 1, input 'x': it holds NaN at \[2, 5\]"),
        ([spoiled(-np.inf)], "batch 0, input 'x': it holds an infinity"),
        ([{"x": X}, {"x": noise(2, 7)}], r"batch 1, input 'x': the shape \(2, 7\) does not fit"),
        ([{"x": X[0]}], "batch 0, input 'x': .* its rank is 1, not 2"),
        ([{"x": X.astype(float)}], "batch 0, input 'x': expected float32"),
        ([{"z": X}], "batch 0: unknown input 'z'"),
        ([{}], "batch 0: missing input 'x'"),
    ],
)
def test_bad_calibration_data(batches, message):
    with pytest.raises(GlowError, match=message):
        quantize(perceptron(), batches)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schema": "symetric"}, "did you mean 'symmetric'"),
        ({"ranges": ["kl"]}, "unknown kind of range"),
        ({"percentile": 0.999}, "percentile must be .* above 50"),
        ({"embedding_bits": 2}, "must be 8 or 4"),
        ({"max_error": -1}, "max_error must be"),
        ({"max_error": float("nan")}, "max_error must be"),
        ({"exclude": "Gemm"}, "exclude must be a list"),
        ({"exclude": ["hiden"]}, "exclude: unknown node or kind 'hiden'\n.*'hidden'"),
        ({"profile": 3}, "profile must be a Profile or a path"),
        ({"profile": "absent.yaml"}, "absent.yaml: cannot read the file"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(GlowError, match=message):
        quantize(perceptron(), BATCHES, **options)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (parse("(float[N,8] x) => (y) { y = NonZero(x) }"), "several stages"),
        (parse("(float[] x) => (y) { y = Neg(x) }"), "input 'x' .* a declared shape"),
    ],
)
def test_models_that_cannot_be_quantized(model, message):
    with pytest.raises(GlowError, match=message):
        quantize(model, BATCHES)


def test_the_part_before_a_cut_can_be_quantized():
    model = parse("(float[N,8] x) => (y) { s = MatMul(x, v)  y = NonZero(s) }", v=V)
    quantized = quantize(glowpy.compile(model, outputs=["s"]), BATCHES)
    assert (statuses(quantized), list(quantized.outputs)) == ({"s": "quantized"}, ["s"])


def test_a_layer_that_sees_no_finite_value_must_be_excluded():
    model = parse("(float[N,8] x) => (y) { d = Div(x, z)  y = MatMul(d, v) }", z=0 * V[0], v=V)
    with pytest.raises(GlowError, match=r"layer 'y': .* no finite value of the tensor 'd'"):
        quantize(model, BATCHES)
    assert quantize(model, BATCHES, exclude=["y"]).report.outputs == {"y": 0}


def test_ir_is_refused():
    b = ir.Builder(function := ir.Function("copy"))
    x = b.input("x", ir.TensorType("float32", X.shape))
    b.copy(b.output("y", x.type), x)
    with pytest.raises(GlowError, match="cannot quantize IR"):
        quantize(function, BATCHES)


def test_a_profile_must_fit():
    profile = quantize(perceptron(), BATCHES).profile
    with pytest.raises(GlowError, match="made for another model"):
        quantize(perceptron(w=np.nextafter(W, 9)), profile=profile)
    with pytest.raises(GlowError, match="max_error needs calibration data"):
        quantize(perceptron(), profile=profile, max_error=0.1)

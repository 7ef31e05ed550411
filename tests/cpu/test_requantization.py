"""The cheaper steps of a quantization give the bits of the plain ones."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph

STEPS = np.concatenate([np.arange(-1100, 1100), [-(2**31), -(2**24), 2**23, 2**31 - 1]])
EDGES = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, -0.0, -0.25, 0.5, 1.5, -2.5, 1e7, -2e7])


def run(x, build):
    """The steps of the cpu back end's formulas, once its bits are known to be the interpreter's."""
    g = Builder(Graph())
    g.output("y", build(g, g.input("x", ir.TensorType(x.dtype, x.shape))))
    model, reference = (glowpy.compile(g.graph, backend) for backend in ("cpu", "interpreter"))
    assert model.run({"x": x})["y"].tobytes() == reference.run({"x": x})["y"].tobytes()
    return str(model.ir)


def quantized(g, x, zero_point):
    type = x.type.with_kind(zero_point.dtype)
    parameters = g.constant("one", np.float32(1)), g.constant("zero", zero_point)
    return g.quantize_linear(x, *parameters, dest_type=type)


def quarters(g, sums, scale=0.25):
    return g.dequantize_linear(sums, g.constant("scale", np.float32(scale)))


@pytest.mark.parametrize("zero", [np.int8(-128), np.int8(5), np.uint8(131), np.int16(-32700)])
@pytest.mark.parametrize("ends", [None, (0, np.inf), (-7.3, 20.5), (300, 400)])
def test_ties_and_extremes_of_sums(zero, ends):
    def layer(g, x):
        real = quarters(g, x)
        return quantized(g, g.clip(real, min=ends[0], max=ends[1]) if ends else real, zero)

    text = run(STEPS.astype(np.int32), layer)
    assert "element_round" not in text and "clip" not in text


@pytest.mark.parametrize("zero", [np.uint8(0), np.uint8(77)])
def test_values_that_are_dequantized_at_once_stay_floats(zero):
    def layer(g, x):
        parameters = g.constant("scale", np.float32(0.3)), g.constant("other", np.uint8(77))
        return g.dequantize_linear(quantized(g, g.relu(x), zero), *parameters)

    assert "cpu_convert" not in run(EDGES, layer)


def test_nan_still_gives_0_in_a_signed_type():
    assert "element_round" in run(EDGES, lambda g, x: quantized(g, x, np.int8(5)))
    sums = np.int32([0, 1, -1])
    run(sums, lambda g, x: quantized(g, quarters(g, x, np.inf), np.int8(5)))

    def cancelling(g, x):
        return quantized(g, quarters(g, x, 3e38) - quarters(g, x, 2e38), np.int8(5))

    run(sums * 9, cancelling)

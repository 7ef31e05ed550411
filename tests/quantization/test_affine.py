import numpy as np
import pytest

from glowpy import GlowError
from glowpy.ir import TensorType
from glowpy.quantization import dequantize_array, quantize_array
from glowpy.testing.harness import FLOATS, QUANTIZED, Tensor, stored
from tests.instructions.single import run

TYPE = TensorType("int8q", ("n",), 0.5, 5)


def test_ties_extremes_and_nan():
    codes = quantize_array([0.25, 0.75, -0.75, 1e300, -np.inf, np.nan], TYPE)
    assert (codes.dtype, codes.tolist()) == (np.int8, [5, 7, 3, 127, -128, 5])
    values = dequantize_array(codes, TYPE)
    assert (values.dtype, values.tolist()) == (np.float32, [0, 1, -1, 61, -66.5, 0])


def test_a_scalar_gives_an_array():
    type = TYPE.with_shape(())
    assert dequantize_array(quantize_array(3, type), type)[()] == 3


@pytest.mark.parametrize(
    ("real", "kind"),
    [*((real, "int16q") for real in FLOATS), *(("float32", q) for q in (*QUANTIZED, "int64q"))],
)
def test_agrees_with_the_instructions(real, kind):
    near_ties = [*np.arange(-300, 300) * 0.05, np.nan, np.inf, -np.inf, 3e9, -1e30]
    type = TensorType(kind, [len(near_ties)], 0.1, 3)
    values = stored(near_ties, type.with_kind(real))
    codes = quantize_array(values, type)
    np.testing.assert_array_equal(
        codes, run("quantize", {"src": values}, dest_type=type)[0], strict=True
    )
    (back,) = run("dequantize", {"src": Tensor(type, codes)}, dest_type=type.with_kind("float32"))
    np.testing.assert_array_equal(dequantize_array(codes, type), back, strict=True)


@pytest.mark.parametrize(
    ("convert", "array", "type", "problem"),
    [
        (quantize_array, [1.0], TensorType("int8", (1,)), "expected a quantized type"),
        (quantize_array, [1.0], "int8q", "expected a quantized type"),
        (quantize_array, [1j], TYPE, "expected real numbers"),
        (quantize_array, ["1"], TYPE, "expected real numbers"),
        (quantize_array, None, TYPE, "expected real numbers"),
        (quantize_array, [[1], [1, 2]], TYPE, "not an array"),
        (quantize_array, [[1.0]], TYPE, "does not fit"),
        (quantize_array, [1.0], TYPE.with_shape([2]), "does not fit"),
        (dequantize_array, np.zeros(1, np.uint8), TYPE, "stored as int8"),
        (dequantize_array, np.zeros((), np.int8), TYPE, "does not fit"),
    ],
)
def test_bad_input_is_refused(convert, array, type, problem):
    with pytest.raises(GlowError, match=problem):
        convert(array, type)

import ml_dtypes
import numpy as np
import pytest

from glowpy import GlowError
from glowpy.ir import TensorType
from tests.instructions.single import build, run

HALVES = pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])


def convert(array, kind):
    return run("convert_to", {"input": array}, result_type=TensorType(kind, array.shape))[0]


def assert_same_bits_as_numpy(array, kind):
    with np.errstate(all="ignore"):
        actual, expected = convert(array, kind), array.astype(kind)
        is_nan = np.isnan(expected)
        np.testing.assert_array_equal(np.isnan(actual), is_nan)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits)[~is_nan], expected.view(bits)[~is_nan])


@HALVES
def test_every_half_widens_exactly(half):
    assert_same_bits_as_numpy(np.arange(2**16, dtype=np.uint16).view(half), np.float32)


@HALVES
def test_floats_at_and_around_every_tie_round_as_in_numpy(half):
    infinity = np.array(np.inf, half).view(np.uint16)
    finite = np.arange(infinity, dtype=np.uint16).view(half).astype(np.float64)
    gaps = np.diff(finite)
    ties = (finite + np.append(gaps, gaps[-1]) / 2).astype(np.float32)
    near = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    assert_same_bits_as_numpy(np.concatenate([near, -near]), half)


@pytest.mark.parametrize(
    ("value", "kind", "nearest"),
    [
        (1 + 2**-8 + 2**-40, "float64", 1 + 2**-7),
        (2**62 + 2**54 + 1, "int64", 2**62 + 2**55),
        (2**62 + 2**54, "int64", 2**62),
        (-(2**62) - 2**54 - 1, "int64", -(2**62) - 2**55),
        (2**63 + 3 * 2**55 - 1, "uint64", 2**63 + 2**56),
    ],
)
def test_a_wide_value_is_rounded_only_once(value, kind, nearest):
    assert float(convert(np.array([value], kind), "bfloat16")[0]) == nearest


@pytest.mark.parametrize(
    ("source", "target", "problem"),
    [
        (TensorType("uint8_fused", (2, 12)), TensorType("uint4_fused", (2, 10)), "do not fit"),
        (TensorType("uint4_fused", (2, 10)), TensorType("uint8_fused", (2, 10)), r"\[2, 12\]"),
        (TensorType("uint8_fused", (2, 7)), TensorType("uint8_fused_fp16", (2, 3)), "too short"),
        (TensorType("uint8_fused", (2, 12)), TensorType("uint8", (2, 12)), "cannot convert"),
        (TensorType("float32", (2, 12)), TensorType("uint8_fused", (2, 12)), "cannot convert"),
        (TensorType("int8q", (2,), 1), TensorType("float32", (2,)), "kind must be"),
    ],
)
def test_a_meaningless_cast_is_refused(source, target, problem):
    with pytest.raises(GlowError, match=problem):
        build("convert_to", {"input": source}, result_type=target)

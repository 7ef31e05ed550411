import numpy as np
import pytest

from glowpy import GlowError
from glowpy.quantization import pack_rows, unpack_rows
from glowpy.testing.ragged import FUSED, fused, random_fused

every_kind = pytest.mark.parametrize("kind", FUSED)


@every_kind
def test_ties_round_up_and_a_constant_row_has_scale_one(kind):
    top = 2 ** FUSED[kind][0] - 1
    packed = pack_rows([[2 * top - 4, -4, -3, 1], [7, 7, 7, 7]], kind)
    expected = fused(kind, np.array([[top, 0, 1, 3], [0, 0, 0, 0]]), [2, 1], [-4, 7])
    np.testing.assert_array_equal(packed, expected.data, strict=True)


@every_kind
def test_unpacks_rows_made_from_the_definition(kind):
    packed, real = random_fused(kind)
    unpacked = unpack_rows(np.asfortranarray(packed.data), kind)
    np.testing.assert_array_equal(unpacked, real.astype(np.float32), strict=True)


@every_kind
def test_a_round_trip_is_within_half_a_step(kind):
    (bits, floats), values = FUSED[kind], np.random.default_rng(0).normal(size=(30, 20)).T
    spread = np.ptp(values, axis=1, keepdims=True)
    bound = spread * (0.5 / (2**bits - 1) + 2 * float(np.finfo(floats[-1]).eps))
    assert (abs(unpack_rows(pack_rows(values, kind), kind) - values) <= bound).all()


@every_kind
@pytest.mark.parametrize("shape", [(0, 4), (3, 0), (0, 0)])
def test_an_empty_matrix_keeps_its_shape(kind, shape):
    assert unpack_rows(pack_rows(np.zeros(shape), kind), kind).shape == shape


@pytest.mark.parametrize(
    ("convert", "array", "kind", "problem"),
    [
        (pack_rows, [[1, 2]], "uint8q", "not a fused kind"),
        (pack_rows, [[1, 2]], "uint8_fuzed", "did you mean 'uint8_fused'"),
        (pack_rows, [1, 2], "uint8_fused", "make a matrix"),
        (pack_rows, [[1, 2, 3]], "uint4_fused", "even number of columns"),
        (pack_rows, [[1, 2], [3, np.nan]], "uint8_fused", "row 1 has a NaN"),
        (pack_rows, [[-1e5, 2]], "uint8_fused_fp16", "row 0 .* too large for float16"),
        (pack_rows, [[-1e308, 1e308]], "uint8_fused", "row 0 .* too large for float32"),
        (unpack_rows, np.zeros((2, 9)), "uint8_fused", "stored as uint8"),
        (unpack_rows, np.zeros((2, 7), np.uint8), "uint8_fused", "8 bytes or more"),
        (unpack_rows, np.zeros(9, np.uint8), "uint8_fused", "make a matrix"),
    ],
)
def test_bad_input_is_refused(convert, array, kind, problem):
    with pytest.raises(GlowError, match=problem):
        convert(array, kind)

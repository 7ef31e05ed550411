import ml_dtypes
import numpy as np

from tests.importer.operators.quantization import codes, scales
from tests.importer.rows import Fixed, Row, scalar

A, B = codes(2, 3, 5), codes(5, 4, seed=1)
IMAGE, FILTER, ZERO = codes(2, 4, 5, 6), Fixed(codes(6, 2, 3, 2)), codes(seed=2)
WINDOW = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}
RESULT = scalar(4), scalar(127, np.uint8)
E4M3 = ml_dtypes.float8_e4m3fn
# Their sum is odd and above 2^24, so float32 cannot hold it.
LONG = np.full(1001, 255, np.uint8)


def centred_product(a, b, a_zero, b_zero):
    a_zero = a_zero[:, None] if a_zero.ndim == 1 else a_zero
    return (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)


def requantized_product(a, a_scale, a_zero, b, b_scale, b_zero):
    real = (a_scale[:, None] * (a - a_zero[:, None].astype(float))) @ (b_scale * (b - 1.0 * b_zero))
    return np.clip(np.rint(real / 4) + 127, 0, 255).astype(np.uint8)


def filters_with_own_zeros(x, w_zero):
    w = FILTER.data[:, :, 0, 0].astype(np.int32) - w_zero[:, None]
    return np.einsum("nchw,mc->nmhw", x.astype(np.int32), w)


ROWS = [
    Row("MatMulInteger", A, B),
    Row("MatMulInteger", LONG[None], LONG[:, None]),
    Row("MatMulInteger", A, B, ZERO, codes(4)),
    Row("MatMulInteger", A, codes(2, 5, 4), ZERO, ZERO),
    Row("MatMulInteger", A[:, :0], B, ZERO, ZERO),
    Row(
        "MatMulInteger", A[0], B.view(np.int8), codes(3), ZERO.view(np.int8), oracle=centred_product
    ),
    Row("MatMulInteger", A, codes(2, 5, 4), codes(2, 3, 1), codes(2, 1, 4), oracle=centred_product),
    Row("QLinearMatMul", A, scales(), ZERO, B, scales(4), codes(4), *RESULT),
    Row("QLinearMatMul", A[0, 0], scales(), ZERO, B, scales(), ZERO, *RESULT),
    *(
        Row(
            "QLinearMatMul",
            A[0],
            scales(3),
            codes(3),
            b,
            scales(),
            ZERO,
            *RESULT,
            oracle=requantized_product,
        )
        for b in (B, B[:, 0])
    ),
    Row(
        "QLinearMatMul",
        *(np.array([[1.5, -3]], E4M3), scalar(2), scalar(0, E4M3)),
        *(np.array([[448, 2], [0, 0.25]], E4M3), scalar(1), scalar(0, E4M3)),
        *(scalar(0.5), scalar(0, E4M3)),
        oracle=lambda a, b: np.array([[448, 9]], E4M3),
    ),
    Row("ConvInteger", IMAGE, FILTER, ZERO, codes(), **WINDOW),
    Row("ConvInteger", LONG.reshape(1, -1, 1), Fixed(LONG.reshape(1, -1, 1))),
    Row(
        "ConvInteger",
        IMAGE[:, :2],
        Fixed(FILTER.data[..., :1, :1]),
        None,
        codes(6),
        oracle=filters_with_own_zeros,
    ),
    Row("QLinearConv", IMAGE, scales(), ZERO, FILTER, scales(), ZERO, *RESULT, **WINDOW),
    Row(
        "QLinearConv",
        *(IMAGE, scales(), ZERO, FILTER, scales(6), np.full(6, 99, np.uint8), *RESULT),
        codes(6, dtype=np.int16).astype(np.int32),
        group=2,
        auto_pad="SAME_LOWER",
    ),
]

REFUSED = [
    (Row("MatMulInteger", A.astype(np.int16), B), "the quantized values must be int8 or uint8"),
    (Row("MatMulInteger", A, B, codes(2, 1, 5)), "needs size 1 on axis -1"),
    (Row("MatMulInteger", A, B, ZERO, codes(5)), "one for each on axis 1"),
    (Row("ConvInteger", IMAGE, FILTER, codes(4), group=2), "cannot reshape"),
    (
        Row("QLinearConv", IMAGE, scales(), ZERO, FILTER, scales(), ZERO, *RESULT, scales(6)),
        "the bias must be int32",
    ),
]

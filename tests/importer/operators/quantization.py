import ml_dtypes
import numpy as np
from onnx import TensorProto

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row, floats, scalar

X, TIES = 9 * noise(2, 5, 3), floats(-1e9, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 300, 1e9)
INT4, E4M3 = ml_dtypes.int4, ml_dtypes.float8_e4m3fn


def codes(*shape, dtype=np.uint8, seed=0):
    """From all of the type's range."""
    limits, random = ml_dtypes.iinfo(dtype), np.random.default_rng([seed, *shape])
    return np.asarray(random.integers(int(limits.min), int(limits.max) + 1, shape)).astype(dtype)


def scales(*shape, size=0.1):
    return np.asarray(size * (0.5 + abs(noise(*shape))), np.float32)


def both_ways(x, shape, dtype, **attributes):
    parameters = scales(*shape), codes(*shape, dtype=dtype, seed=1)
    yield Row("QuantizeLinear", x, *parameters, **attributes)
    yield Row("DequantizeLinear", codes(*x.shape, dtype=dtype), *parameters, **attributes)


ROWS = [
    Row("com.microsoft.QuantizeLinear", X, scales(5), codes(5, dtype=np.int16), opset=1, axis=1),
    Row("com.microsoft.DequantizeLinear", codes(3, dtype=np.uint16), scalar(0.5), opset=1),
    *both_ways(X, (), np.uint8, opset=10),
    *both_ways(noise(), (), np.int16),
    *both_ways(noise(4), (1,), np.uint16),
    *both_ways(X, (5,), np.int8, opset=13),
    *both_ways(X[:0], (3,), np.uint8, axis=-1),
    *both_ways(X, (2, 3, 3), np.uint8, block_size=2),
    *both_ways(X, (2, 5, 1), np.int8, axis=2, block_size=2**20),
    Row("QuantizeLinear", TIES, scalar(1), scalar(3, np.int8)),
    Row("QuantizeLinear", TIES, scalar(1)),
    Row("QuantizeLinear", TIES, scalar(1), output_dtype=TensorProto.INT16),
    Row(
        "QuantizeLinear",
        TIES,
        scalar(1),
        scalar(1, INT4),
        oracle=lambda x: np.array([-8, -1, -1, 1, 1, 3, 3, 7, 7], INT4),
    ),
    Row(
        "QuantizeLinear",
        floats(0.3, -1e9),
        scalar(0.5, ml_dtypes.float8_e8m0fnu),
        opset=24,
        output_dtype=TensorProto.FLOAT8E4M3FN,
        oracle=lambda x: np.array([0.625, -448], E4M3),
    ),
    Row(
        "QuantizeLinear",
        floats(2049),
        scalar(1),
        scalar(0, np.int16),
        opset=23,
        precision=TensorProto.FLOAT16,
        oracle=lambda x: np.array([2048], np.int16),
    ),
    Row("DequantizeLinear", codes(4, dtype=np.int32), Fixed(scales(4)), axis=0),
    Row("DequantizeLinear", codes(40, dtype=np.uint16), scalar(0.01, np.float16)),
    Row(
        "DequantizeLinear",
        np.array([-8, 7], INT4),
        scalar(0.5),
        scalar(1, INT4),
        opset=23,
        output_dtype=TensorProto.FLOAT16,
        oracle=lambda x: np.array([-4.5, 3], np.float16),
    ),
    *(Row("DynamicQuantizeLinear", x, outputs=3) for x in (X, abs(X), -abs(X), 0 * X, noise())),
    Row(
        "DynamicQuantizeLinear",
        X[:0],
        outputs=3,
        oracle=lambda x: (x.astype(np.uint8), np.float32(1), np.uint8(0)),
    ),
]

REFUSED = [
    (Row("QuantizeLinear", X, scales(4)), "one for each on axis 1"),
    (Row("QuantizeLinear", X, scales(2, 3, 3)), "one for each on axis 1"),
    (Row("QuantizeLinear", X, scales(2, 2, 3), block_size=2), "each block of 2"),
    (Row("QuantizeLinear", X, scales(), block_size=-1), "is negative"),
    (Row("QuantizeLinear", X, scales(), codes(), output_dtype=3), "their zero point is uint8"),
    (Row("DequantizeLinear", X, scales()), "the quantized values must be"),
    (Row("DequantizeLinear", codes(2), codes()), "the result cannot be uint8"),
    (Row("DynamicQuantizeLinear", codes(2), outputs=3), "must be float32"),
]

import ml_dtypes
import numpy as np
from onnx import TensorProto

from tests.importer.models import noise
from tests.importer.rows import EXTREMES, Row, floats

X, WHOLE = noise(2, 3), noise(2, 3, dtype=np.int64)
E4M3, E8M0, INT4 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu, ml_dtypes.int4


def giving(values, dtype):
    return lambda *inputs: np.array(values).astype(dtype)


def viewed(x, dtype, to):
    return Row("BitCast", x, opset=26, to=to, oracle=lambda x: x.view(dtype))


ROWS = [
    Row("Cast", 3 * X, opset=7, to=TensorProto.INT32),
    Row("Cast", EXTREMES, to=TensorProto.BOOL),
    Row("Cast", WHOLE * 40, to=TensorProto.INT8),
    *(
        Row("Cast", floats(-1, 256, 300.5, -200, 70000), to=getattr(TensorProto, name))
        for name in ("INT8", "UINT8", "INT16", "UINT16", "UINT32")
    ),
    Row("Cast", X > 0, to=TensorProto.FLOAT),
    Row("Cast", X, to=TensorProto.FLOAT16),
    Row("Cast", X, to=TensorProto.FLOAT),
    Row("Cast", np.array([17, -999]), to=TensorProto.FLOAT8E4M3FN, oracle=giving([16, -448], E4M3)),
    Row("Cast", np.array(-3, INT4), to=TensorProto.UINT8, oracle=giving(253, np.uint8)),
    Row("CastLike", WHOLE, X),
    Row("CastLike", floats(2, 2.1), np.ones(1, E8M0), opset=24, oracle=giving([2, 4], E8M0)),
    viewed(X, np.uint32, TensorProto.UINT32),
    viewed(WHOLE[:0], np.float64, TensorProto.DOUBLE),
    viewed(np.array(1 - 2j, np.complex64), np.int64, TensorProto.INT64),
    viewed(np.arange(-8, 8).astype(INT4), ml_dtypes.float4_e2m1fn, TensorProto.FLOAT4E2M1),
]

REFUSED = [
    (Row("Cast", X), "the attribute to is missing"),
    (Row("Cast", X, opset=24, to=TensorProto.FLOAT8E8M0, round_mode="even"), "unknown round_mode"),
    (Row("BitCast", X, opset=26, to=TensorProto.INT64), "32 bits, but int64 has 64"),
]

import numpy as np
from onnx import TensorProto

from tests.importer.models import noise
from tests.importer.rows import Row, floats, ints, scalar

X, CLASSES = noise(2, 3, 4), np.array([[0, 3, -1], [4, -4, -5]])


def arange(dtype, *bounds):
    return Row("Range", *(np.array(bound, dtype) for bound in bounds), opset=11)


ROWS = [
    arange(np.int64, 3, 10, 3),
    arange(np.int64, 2**60, 2**60 + 3, 1),
    arange(np.int32, 10, 4, -2),
    arange(np.int16, 5, 1, 1),
    arange(np.float32, 0, 1, 0.1),
    arange(np.float32, 1, 8, 2),
    arange(np.float64, 2.5, -1, -1),
    arange(np.float32, 0.5, 0, 1),
    Row("Trilu", X, opset=14),
    *(Row("Trilu", X, np.array(k), upper=upper) for k in (-1, 2, 9) for upper in (0, 1)),
    Row("Trilu", noise(3, 3, dtype=bool), scalar(1, np.int64)),
    Row("Trilu", noise(0, 3)),
    Row("EyeLike", X[0], opset=9),
    Row("EyeLike", X[0], k=-1, dtype=TensorProto.INT64),
    Row("OneHot", CLASSES, scalar(4, np.int64), floats(-1, 2)),
    Row("OneHot", CLASSES, ints(4), ints(0, 1), axis=0),
    Row("OneHot", floats(0.5, 2.9), scalar(3.5), floats(0, 1), axis=-2),
    Row(
        "OneHot",
        np.array([1, -1]),
        ints(2),
        ints(0, 1),
        opset=9,
        oracle=lambda x: np.array([[0, 1], [0, 0]]),
    ),
    Row("com.microsoft.Trilu", X, scalar(-1, np.int64), opset=1, upper=0),
    Row("com.microsoft.Range", scalar(2, np.int32), scalar(6, np.int32), opset=1),
    Row("com.microsoft.Range", scalar(1), scalar(-1), scalar(-0.5), opset=1),
]

REFUSED = [
    (Row("Range", scalar(0), scalar(1), scalar(0)), "delta must not be 0"),
    (Row("Range", scalar(0), scalar(np.inf), scalar(1)), "not finite"),
    (Row("Range", *(scalar(x, float) for x in (0, 1e308, 0.5))), "too large"),
    (Row("Range", ints(0, 1), ints(5), ints(1)), "expected one number"),
    (Row("Range", *(scalar(x, np.complex64) for x in (0, 4, 1))), "expected real numbers"),
    (Row("Trilu", noise(3)), "needs rank 2 or more"),
    (Row("EyeLike", X), "must have rank 2"),
    (Row("OneHot", CLASSES, ints(4), floats(0, 1, 2)), "cannot reshape"),
]

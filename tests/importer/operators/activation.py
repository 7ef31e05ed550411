import numpy as np

from tests.importer.models import noise
from tests.importer.rows import EXTREMES, Row, scalar

X = 3 * noise(3, 7)

ROWS = [
    Row(
        "GeGLU",
        *noise(2, 3, 4),
        opset=29,
        approximate="tanh",
        oracle=lambda a, b: a / 2 * (1 + np.tanh(0.7978846 * (a + 0.044715 * a**3))) * b,
    ),
    *(Row("Celu", X, alpha=alpha) for alpha in (2.0, -1.0)),
    *(Row(op, x) for op in ("Relu", "Sigmoid", "Tanh", "Softplus") for x in (X, EXTREMES)),
    Row("Relu", noise(), opset=7),
    Row("Relu", noise(0, 3)),
    Row("LeakyRelu", X, opset=7),
    Row("LeakyRelu", X, alpha=1.5),
    Row("PRelu", X, noise(7), opset=7),
    Row("PRelu", noise(2, 3, 4), noise(3, 1)),
    *(Row(op, x, opset=7) for op in ("Elu", "Selu") for x in (X, EXTREMES)),
    Row("Elu", X, alpha=2.0),
    Row("Selu", X, alpha=2.0, gamma=3.0),
    Row("Gelu", X),
    Row("Gelu", X, approximate="tanh"),
    Row("HardSigmoid", X, opset=7),
    Row("HardSigmoid", X, alpha=0.5, beta=0.25),
    Row("HardSwish", X),
    Row("Softsign", X, opset=7),
    Row("Softsign", X.astype(np.float16)),
    Row("ThresholdedRelu", X, opset=10),
    Row("ThresholdedRelu", EXTREMES, alpha=0.5),
    Row("Shrink", X, opset=9),
    Row("Shrink", EXTREMES, bias=0.25, lambd=1.5),
    Row("Shrink", X, bias=1.0, lambd=-1.0),
    Row("Shrink", noise(20, dtype=np.int32), bias=1.5, lambd=2.5),
    Row("Shrink", np.arange(6, dtype=np.uint8), bias=1.0, lambd=2.0),
    Row("Clip", X, opset=7, min=-1.0, max=0.5),
    Row("Clip", X, opset=7, max=0.5),
    Row("Clip", X),
    Row("Clip", X, None, scalar(1)),
    Row("Clip", X, scalar(2), scalar(1)),
    Row("Clip", EXTREMES, scalar(-1), scalar(1)),
    Row("Clip", X, np.array(-1, np.float32), np.array(2, np.float32), opset=11),
    Row("Clip", noise(9, dtype=np.int64), scalar(-2, np.int64), scalar(3, np.int64)),
]

REFUSED = [
    (Row("Celu", X, alpha=0.0), "alpha must not be 0"),
    (Row("Gelu", X, approximate="fast"), "unknown approximate 'fast'"),
    (Row("Clip", X, noise(2)), "cannot reshape"),
    (Row("LeakyRelu", X, alfa=0.1), "unknown attribute 'alfa'"),
    (Row("LeakyRelu", X, alpha="0.1"), "alpha='0.1' is not of the type float"),
    (Row("Relu", X, X), "2 inputs, but takes at most 1"),
    (Row("Relu"), "the input x is missing"),
]

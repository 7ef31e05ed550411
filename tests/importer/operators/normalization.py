import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row, floats

X = noise(2, 3, 4)

ROWS = [
    Row("LayerNormalization", X, Fixed(noise(4)), Fixed(noise(4, seed=1)), opset=17),
    Row("LayerNormalization", X, noise(3, 4), axis=1, epsilon=0.1),
    Row("LayerNormalization", X, noise(2, 3, 4, seed=1), axis=0),
    Row("LayerNormalization", X, noise(2, 1, 4), noise(1, 3, 4)),
    Row("LayerNormalization", X, noise(3, 4), noise(3, 4, seed=1), axis=-2, outputs=3),
    Row("LayerNormalization", noise(0, 4), noise(4)),
    Row("LayerNormalization", X.astype(np.float16), noise(4), opset=14),
    Row("RMSNormalization", X, Fixed(noise(4)), opset=23),
    Row("RMSNormalization", X, noise(3, 4), opset=23, axis=1, epsilon=0.1),
    Row("RMSNormalization", (300 * X).astype(np.float16), noise(4, dtype=np.float16), opset=23),
    *(Row("LpNormalization", X, axis=1, p=p) for p in (1, 2)),
    Row("LpNormalization", floats(0, 0)),
    Row("LpNormalization", floats(3e30, -4e30), oracle=lambda x: floats(0.6, -0.8)),
    Row("LpNormalization", noise(2, 0), oracle=lambda x: x),
    *(Row(op, X, opset=opset) for op in ("Softmax", "LogSoftmax") for opset in (7, 13)),
    *(Row("Softmax", X, opset=opset, axis=axis) for opset in (11, 13) for axis in (0, -2)),
    Row("Softmax", 1000 * X),
    Row("Softmax", floats(-np.inf, 0, 1)),
    Row("Softmax", noise(2, 0)),
]

REFUSED = [
    (Row("LayerNormalization", X, noise(5)), "cannot broadcast"),
    (Row("RMSNormalization", X, noise(4), opset=23, stash_type=6), "must be a float type"),
    (Row("LpNormalization", X, p=3), "p must be 1 or 2"),
    (Row("Softmax", X, axis=3), "the axis 3 is out of range"),
]

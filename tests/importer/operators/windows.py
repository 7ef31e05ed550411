import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row

X, LINE, VOLUME = noise(2, 4, 7, 6), noise(2, 4, 9), noise(2, 4, 5, 4, 6)
W, B = Fixed(noise(6, 4, 3, 2)), Fixed(noise(6))
UP = Fixed(noise(4, 3, 3, 2))
BOXES = {"strides": [2, 1, 3], "dilations": [2, 1, 2], "pads": [1, 0, 0, 2, 2, 1]}
WITH_INFINITY = np.where(X.max() == X, np.inf, X)

ROWS = [
    Row("Conv", X, W, opset=7),
    Row("Conv", X, W.data, B.data, kernel_shape=[3, 2], pads=[1, 0, 2, 1], strides=[2, 1]),
    Row("Conv", X, Fixed(noise(6, 2, 3, 2)), B, group=2, dilations=[2, 1]),
    Row("Conv", X, Fixed(noise(4, 1, 3, 3)), group=4, pads=[1, 1, 1, 1]),
    *(Row("Conv", X, W, B, auto_pad=pad, strides=[2, 1]) for pad in ("SAME_UPPER", "SAME_LOWER")),
    Row("Conv", X, W, auto_pad="VALID"),
    Row("Conv", LINE, Fixed(noise(6, 4, 3)), B, pads=[2, 1], strides=[2], dilations=[2]),
    Row("Conv", X[:0], W),
    Row("Conv", VOLUME, Fixed(noise(6, 2, 2, 3, 2)), B, group=2, **BOXES),
    Row("Conv", VOLUME, noise(3, 4, 3, 1, 2), auto_pad="SAME_LOWER", strides=[2, 1, 1]),
    Row("ConvTranspose", X, UP, opset=7),
    Row("ConvTranspose", X, UP, B, group=2, strides=[2, 3], pads=[1, 0, 3, 1]),
    Row("ConvTranspose", X, UP.data, noise(3), strides=[3, 2], output_padding=[2, 1]),
    Row("ConvTranspose", X, UP, strides=[2, 1], dilations=[3, 2], pads=[9, 1, 0, 2]),
    Row("ConvTranspose", X, UP, strides=[2, 2], output_shape=[12, 13]),
    *(
        Row("ConvTranspose", X, UP, strides=[2, 2], auto_pad=pad)
        for pad in ("SAME_UPPER", "SAME_LOWER")
    ),
    Row("ConvTranspose", LINE, Fixed(noise(4, 6, 16)), B, strides=[8], pads=[4, 4]),
    # ONNX asks for stride times the size even of a short kernel, where ONNX Runtime gives less.
    Row(
        "ConvTranspose",
        LINE[:, :1],
        Fixed(np.ones((1, 1, 2), np.float32)),
        strides=[3],
        auto_pad="SAME_UPPER",
        oracle=lambda x: np.kron(x, np.float32([1, 1, 0])),
    ),
    Row("ConvTranspose", WITH_INFINITY, UP, strides=[2, 3], dilations=[1, 2]),
    Row("ConvTranspose", X, Fixed(noise(4, 5, 3, 2)), noise(5), strides=[2, 3], pads=[1, 0, 0, 1]),
    Row(
        "ConvTranspose",
        X[:, :, :1, :1],
        UP,
        strides=[1, 4],
        dilations=[2, 1],
        output_padding=[0, 3],
    ),
    Row("ConvTranspose", LINE, Fixed(noise(4, 1, 4)), group=4, strides=[2]),
    Row("ConvTranspose", VOLUME, Fixed(noise(4, 3, 2, 3, 2)), B, group=2, **BOXES),
]

REFUSED = [
    (Row("Conv", noise(1, 1), noise(1, 1)), "needs a batch, channels and a spatial axis"),
    (Row("Conv", X, W, kernel_shape=[2, 2]), "but the weights are"),
    (Row("Conv", X, W, auto_pad="SAME"), "unknown auto_pad 'SAME'"),
    (Row("Conv", X, W, auto_pad="VALID", pads=[1, 1, 1, 1]), "pads contradicts auto_pad"),
    (Row("Conv", X, W, strides=[1]), "must describe 2 axes"),
    (Row("ConvTranspose", X, UP, output_shape=[9]), "output_shape must describe 2 axes"),
    (Row("ConvTranspose", X, UP, output_padding=[0, -1]), "must not be negative"),
    (Row("ConvTranspose", X, UP, pads=[9, 0, 9, 0]), "crop more than the filters cover"),
    (Row("ConvTranspose", X, UP, group=3), "does not divide the 4 input channels"),
    (Row("ConvTranspose", X, UP, group=0), "group must be at least 1"),
]

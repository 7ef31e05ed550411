import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row, ints

DEEP, WIDE = noise(2, 8, 2, 3), noise(2, 2, 4, 6)


def channel_by_channel(x):
    phases = [x[:, c, i::2, j::2] for c in range(x.shape[1]) for i, j in np.ndindex(2, 2)]
    return np.stack(phases, axis=1)


ROWS = [
    Row("DepthToSpace", DEEP, opset=7, blocksize=2),
    Row("DepthToSpace", DEEP, blocksize=2, mode="CRD"),
    Row("SpaceToDepth", WIDE, opset=7, blocksize=2),
    Row("SpaceToDepth", WIDE, opset=28, blocksize=2, mode="CRD", oracle=channel_by_channel),
    Row("Col2Im", noise(2, 12, 12), ints(4, 6), ints(2, 3)),
    Row(
        "Col2Im",
        noise(1, 12, 12),
        ints(6, 7),
        ints(3, 2),
        strides=[2, 2],
        dilations=[2, 1],
        pads=[2, 1, 1, 0],
    ),
    Row("Col2Im", noise(1, 10, 6), ints(2, 20), ints(1, 5), strides=[1, 4], dilations=[1, 2]),
    Row("Col2Im", noise(2, 96, 6), ints(3, 55), ints(2, 24), strides=[1, 16], pads=[0, 3, 0, 1]),
    Row("Col2Im", noise(1, 8, 12), ints(3, 4, 2), ints(2, 2, 1)),
]

REFUSED = [
    (Row("DepthToSpace", DEEP, blocksize=3), "cannot reshape"),
    (Row("DepthToSpace", DEEP, blocksize=2, mode="RCD"), "unknown mode"),
    (Row("SpaceToDepth", WIDE, blocksize=0), "a positive blocksize"),
    (Row("SpaceToDepth", WIDE[0], blocksize=2), "needs rank 4"),
    (Row("Col2Im", noise(2, 12, 11), ints(4, 6), ints(2, 3)), "cannot reshape"),
    (Row("Col2Im", noise(2, 12, 12), ints(4, 2), ints(2, 3)), "larger than the padded image"),
]

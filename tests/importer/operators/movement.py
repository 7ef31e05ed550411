import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row, ints, scalar

X = noise(3, 4, 5)
LOWEST, HIGHEST = -(2**63), 2**63 - 1
CUTS = [
    (1, 4, 1),
    (-3, HIGHEST, 1),
    (-100, 100, 2),
    (0, 2**31 - 1, 3),
    (3, 1, 1),
    (7, 9, 1),
    (-1, LOWEST, -1),
    (100, 0, -2),
    (1, 3, -1),
    (1, HIGHEST, HIGHEST),
    (3, LOWEST, LOWEST + 1),
]

ROWS = [
    Row("Tile", noise(2, 3), scalar(2), scalar(1), opset=1, oracle=lambda x: np.tile(x, (1, 2))),
    Row(
        "Split",
        *(noise(3, 2), Fixed(np.float32([1, 2]))),
        opset=1,
        outputs=2,
        oracle=lambda x: (x[:1], x[1:]),
    ),
    Row("Transpose", X, opset=7),
    Row("Transpose", X, perm=[1, 2, 0]),
    Row("Transpose", noise(1, 4, 1), perm=[2, 0, 1]),
    Row("Transpose", noise(0, 3)),
    Row("Transpose", noise()),
    Row("Concat", X, noise(3, 2, 5), opset=7, axis=1),
    Row("Concat", X, noise(3, 4, 0), Fixed(noise(3, 4, 1)), axis=-1),
    Row("Concat", X, axis=0),
    Row("Concat", Fixed(noise(0, 1, 7)), X, axis=0, oracle=lambda x: x),
    Row("Concat", Fixed(noise(0)), X, axis=2, oracle=lambda x: x),
    Row("Concat", Fixed(noise(0)), Fixed(noise(0, 2)), axis=1, oracle=lambda: noise(0, 2)),
    Row("Concat", noise(0, 2), noise(0, 3), axis=1),
    Row("Expand", noise(4, 1), ints(2, 1, 3), opset=8),
    Row("Expand", X, ints(1)),
    Row("Expand", noise(), ints()),
    Row("Expand", noise(1, 3), ints(0, 1)),
    Row("Expand", noise(4, 1), np.array([4, 2])),
    Row("Slice", X, opset=7, starts=[1, -3], ends=[100, -1]),
    Row("Slice", X, opset=9, starts=[1], ends=[2], axes=[0]),
    *(Row("Slice", X, ints(start), ints(end), ints(-1), ints(step)) for start, end, step in CUTS),
    Row("Slice", X, ints(2, 1), ints(3, 3)),
    Row("Slice", X, ints(0, 3), ints(2, 0), None, ints(1, -1)),
    Row("Slice", X, np.array([1], np.int32), np.array([3], np.int32)),
    Row("Slice", noise(0, 2), ints(-1), ints(LOWEST), ints(0), ints(-1)),
    Row("Split", X, opset=7, outputs=2, axis=1),
    Row("Split", X, opset=11, outputs=2, axis=-1, split=[1, 4]),
    Row("Split", X, ints(1, 0, 2), opset=13, outputs=3),
    Row("Split", X, outputs=3, axis=2, num_outputs=3),
    Row("Tile", X, ints(2, 1, 3), opset=7),
    Row("Tile", X, ints(1, 0, 2)),
    Row("Tile", noise(1, 2), np.array([3, 2])),
    Row("Tile", noise(2, 3, 2, 3, 2), ints(2, 2, 2, 2, 2)),
    Row("Tile", noise(), ints()),
]

REFUSED = [
    (Row("Tile", X, scalar(2), scalar(np.inf), opset=1), "not finite"),
    (Row("Tile", X, ints(2)), "repeats needs 3 entries"),
    (Row("Tile", X, ints(1, -1, 1)), "negative dimension"),
    (Row("Transpose", X, perm=[0, 0, 1]), "no permutation"),
    (Row("Concat", X, X, axis=3), "the axis 3 is out of range for rank 3"),
    (Row("Concat", X, noise(3, 4, 6), axis=0), "its shape must be"),
    (Row("Expand", X, ints(2)), "cannot broadcast"),
    (Row("Slice", X, ints(0), ints(1), ints(0), ints(0)), "no step may be 0"),
    (Row("Slice", X, ints(0, 0), ints(1, 1), ints(0, -3)), "name one axis twice"),
    (Row("Slice", X, Fixed(noise(1)), ints(1)), "expected a vector of integers"),
    (Row("Split", X, opset=13, outputs=2), "do not add up to 3"),
    (Row("Split", X, ints(1, 1, 1), outputs=2), "makes 3 parts, but has 2 outputs"),
    (Row("Split", X, outputs=2, num_outputs=3), "makes 3 parts, but has 2 outputs"),
]

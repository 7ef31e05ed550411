import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row, ints, scalar

X = noise(3, 4, 5)
MODES = ("edge", "reflect", "wrap")


def beyond_its_size(shape, mode):
    return Row(
        "Pad",
        noise(*shape),
        ints(0, 7, 0, 9),
        mode=mode,
        oracle=lambda x: np.pad(x, [(0, 0), (7, 9)], mode),
    )


ROWS = [
    Row("CenterCropPad", noise(5, 4, 3), ints(2, 7, 3)),
    Row("CenterCropPad", noise(5, 4, 3), np.array([6, 1]), axes=[-1, 1]),
    Row("Pad", X, opset=7, pads=[0, 1, 2, 1, 0, 3], value=1.5),
    Row("Pad", X, ints(0, 1, 2, 1, 0, 3), opset=11),
    Row("Pad", X, ints(0, 0, 0, 0, 0, 0)),
    Row("Pad", X, ints(-1, 1, 2, 0, -2, -1), scalar(-np.inf)),
    Row("Pad", X, ints(-3, 0, 0, 0, 0, 0)),
    Row("Pad", X, np.array([1, 2, 0, 3]), np.array(7, np.float32), ints(-1, 0)),
    Row("Pad", noise(2, dtype=np.int64), ints(1, 1), scalar(2**60 + 1, np.int64)),
    Row("Pad", noise(0, 2), ints(1, 0, 1, 0), scalar(4)),
    Row("Pad", X, opset=7, pads=[0, 1, 2, 1, 0, 3], mode="reflect"),
    *(Row("Pad", X, ints(0, 1, 2, 1, 0, 3), mode=mode) for mode in MODES),
    *(Row("Pad", X, ints(-1, 2), None, ints(-1), mode=mode) for mode in MODES),
    *(beyond_its_size(shape, mode) for shape in [(2, 3), (2, 1), (0, 2)] for mode in MODES),
]

REFUSED = [
    (Row("CenterCropPad", noise(5, 4), ints(2)), "shape needs 2 entries"),
    (Row("Pad", X, ints(0, 0, 1, 0, 0, 1), mode="symmetric"), "unknown mode 'symmetric'"),
    (Row("Pad", noise(0), ints(1, 1), mode="edge"), "cannot continue the empty axis 0"),
    (Row("Pad", X, ints(1, 1)), "pads needs 6 entries"),
    (Row("Pad", X, ints(-2, 0, 0, -2, 0, 0)), "a negative size"),
]

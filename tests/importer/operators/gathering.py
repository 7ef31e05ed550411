import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row, ints, scalar

X = noise(3, 4, 5)

ROWS = [
    Row("Gather", X, np.array([[2, -1], [0, -3]]), opset=11),
    Row("Gather", X, np.array([4, 0], np.int32), axis=-1),
    Row("Gather", X, scalar(-2, np.int64), axis=1),
    Row("Gather", X, np.zeros(0, np.int64), axis=1),
    Row("GatherElements", X, noise(3, 2, 7, dtype=np.int64) // 2, axis=-1),
    Row("GatherElements", X, noise(6, 4, 5, dtype=np.int32) // 4, opset=11),
    Row("GatherND", X, np.array([[[0, 3]], [[-1, -4]]]), opset=11),
    Row("GatherND", X, np.array([[1], [-1], [0]]), batch_dims=1),
    Row("GatherND", X, ints(2, 1, 0)),
    Row("ReverseSequence", X, np.array([3, 1, 0, 2]), opset=10),
    Row("ReverseSequence", X, np.array([4, 1, 3]), batch_axis=0, time_axis=1),
    Row("com.microsoft.GatherND", X, np.int32([[0, 3], [2, 1]]), opset=1),
]

REFUSED = [
    (Row("GatherElements", X, ints(0)), "rank must be 3"),
    (Row("GatherND", X, scalar(0, np.int64)), "rank 1 or more"),
    (Row("ReverseSequence", X, ints(1, 1, 1), batch_axis=0), "the first two axes"),
    (Row("ReverseSequence", X, ints(1, 1)), "cannot reshape"),
]

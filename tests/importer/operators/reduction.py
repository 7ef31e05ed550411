import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row, floats, ints, scalar

X = noise(2, 3, 4)
NORMS = ("ReduceL1", "ReduceL2", "ReduceSumSquare")
REDUCTIONS = (
    *("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceLogSumExp"),
    *NORMS,
)
FAR_APART = np.array(
    [[1e4, 1e4, 0], [-1e4, -2e4, -np.inf], [np.inf, 0, np.inf], [-np.inf] * 3, [0, np.nan, np.inf]],
    np.float32,
)

ROWS = [
    Row("ReduceMean", noise(2, 3), ints(1, -1), keepdims=0),
    *(Row(op, X, opset=7) for op in REDUCTIONS),
    *(Row(op, X, opset=11, axes=[-1, 0], keepdims=0) for op in REDUCTIONS),
    *(Row(op, X, ints(1)) for op in REDUCTIONS),
    *(Row(op, X, ints(), noop_with_empty_axes=1) for op in REDUCTIONS),
    *(Row(op, noise()) for op in REDUCTIONS),
    *(Row(op, noise(2, 0), ints(1)) for op in ("ReduceSum", "ReduceMax", "ReduceMin", *NORMS)),
    *(Row(op, noise(4, 7, dtype=np.int32), ints(1), keepdims=0) for op in NORMS),
    # The squares do not fit in float16.
    Row("ReduceL2", np.array([300, 400], np.float16), oracle=lambda x: np.float16([500])),
    Row("ReduceLogSum", np.abs(X), opset=7),
    Row("ReduceLogSum", np.abs(X), opset=11, axes=[-1, 0], keepdims=0),
    Row("ReduceLogSum", np.arange(12).reshape(3, 4), ints(1)),
    Row("ReduceLogSum", noise(2, 0), ints(1)),
    Row("ReduceSum", X, ints(), keepdims=0),
    Row("ReduceSum", X, np.array([0, 2]), keepdims=0),
    Row("ReduceMean", noise(4, 7, dtype=np.int64), ints(1)),
    Row("ReduceMean", np.full(4, 2**30, np.int32)),
    Row("ReduceMean", np.full(9, 30000, np.float16)),
    Row("ReduceMax", noise(6, 2, dtype=bool), ints(1)),
    Row("ReduceProd", noise(2, 0), ints(1)),
    Row("ReduceProd", noise(4, 7, dtype=np.int64), ints(1)),
    *(
        Row("ReduceLogSumExp", x, ints(1), keepdims=0, oracle=lambda x: np.logaddexp.reduce(x, 1))
        for x in (FAR_APART, noise(2, 0))
    ),
    Row("CumSum", X, scalar(1, np.int32), opset=11),
    Row("CumSum", X, np.array(-1), exclusive=1, reverse=1),
    Row("CumProd", X, scalar(1, np.int64), opset=26, oracle=lambda x: x.cumprod(1)),
    Row(
        "CumProd",
        floats(2, 3, 4),
        ints(0),
        opset=26,
        exclusive=1,
        reverse=1,
        oracle=lambda x: floats(12, 4, 1),
    ),
    Row(
        "LogCumSumExp", FAR_APART, opset=29, axis=-1, oracle=lambda x: np.logaddexp.accumulate(x, 1)
    ),
]

REFUSED = [
    (Row("CumSum", X, ints(0, 1)), "axis must have one element"),
    (Row("ReduceSum", X, ints(3)), "the axis 3 is out of range"),
    (Row("ReduceMax", X, keepdims=2), "keepdims=2 is not of the type bool"),
]

import numpy as np

from glowpy.testing.harness import FLOATS, INDICES, INTEGERS, NUMERIC, Case, Draw

SHAPE = (3, 7, 4)
AWKWARD = Draw(values=[[1, np.nan, 3], [np.nan, 2, 1], [np.inf, -np.inf, 0], [3e10, 4e10, 5e10]])
BEYOND_INT32 = np.array([[2**40 + 1, 2**62], [-(2**40) - 1, -(2**62)]])


def over_axis(op, function, batch, axis, keepdims=False, **row):
    def oracle(x):
        return function(x, axis=axis, keepdims=keepdims)

    return Case(op, {"batch": batch}, oracle, {"axis": axis}, **row)


def sums_and_products(op, function, kinds):
    yield over_axis(op, function, SHAPE, 1, kinds=kinds)
    yield over_axis(op, function, SHAPE, 2, keepdims=True, label="kept")
    yield over_axis(op, function, (5,), 0, label="to-a-scalar")
    yield over_axis(op, function, (0, 3), 0, kinds=("float32", "int32"), label="empty")
    yield over_axis(op, function, AWKWARD, 1, label="awkward")
    yield over_axis(op, function, BEYOND_INT32, 1, kinds=("int64",), label="exact")


def extremes(op, function, of_no_floats, of_no_integers):
    def row(batch, axes, options=None, **row):
        def oracle(x):
            return function(x, axis=axes, **(options or {}))

        return Case(op, {"batch": batch}, oracle, {"axes": axes}, **row)

    yield row(SHAPE, (1,), kinds=NUMERIC)
    yield row(SHAPE, (2, 0), kinds=("float32", "float16", "int8q"), label="two-axes")
    yield row(SHAPE, (0, 1, 2), {"keepdims": True}, label="kept")
    yield row(SHAPE, (), kinds=("float32", "int8q"), label="no-axes")
    yield row(AWKWARD, (1,), label="awkward")
    yield row(BEYOND_INT32, (1,), kinds=("int64",), label="exact")
    yield row((2, 0), (1,), {"initial": of_no_floats}, label="empty")
    yield row((2, 0), (1,), {"initial": of_no_integers}, kinds=("int64",), label="empty-integers")


def cum_sum(drawn, dim, exclusive=False, reverse=False, **row):
    def oracle(x):
        ones = np.ones((x.shape[dim],) * 2, x.dtype)
        summed = np.triu(ones, exclusive) if reverse else np.tril(ones, -exclusive)
        return np.moveaxis(np.tensordot(summed, x, (1, dim)), 0, dim)

    members = {"dim": dim, "exclusive": exclusive, "reverse": reverse}
    return Case("CumSum", {"input": drawn}, oracle, members, **row)


def running(op, ufunc, kinds):
    def before_each_from_the_end(x):
        return np.stack([ufunc.reduce(x[i + 1 :]) for i in range(len(x))])

    def row(drawn, **row):
        return Case(op, {"input": drawn}, lambda x: ufunc.accumulate(x, -1), {"dim": -1}, **row)

    yield row(SHAPE, kinds=kinds)
    yield row(AWKWARD, label="awkward")
    yield row((2, 0), label="empty")
    both = {"exclusive": True, "reverse": True}
    yield Case(op, {"input": SHAPE}, before_each_from_the_end, both, label="both")


CASES = [
    *running("CumProd", np.multiply, FLOATS + INDICES),
    *running("CumLogSumExp", np.logaddexp, FLOATS),
    *sums_and_products("BatchedReduceAdd", np.sum, NUMERIC),
    *sums_and_products("BatchedReduceProd", np.prod, FLOATS + INTEGERS),
    over_axis(
        "BatchedReduceAdd",
        np.sum,
        Draw((100_000,), low=0, high=1),
        0,
        kinds=("float32", "float16"),
        label="long",
    ),
    *extremes("BatchedReduceMin", np.min, np.inf, 2**63 - 1),
    *extremes("BatchedReduceMax", np.max, -np.inf, -(2**63)),
    cum_sum(SHAPE, 1, kinds=(*FLOATS, *INDICES, "uint64")),
    cum_sum(SHAPE, -1, exclusive=True, label="exclusive"),
    cum_sum(SHAPE, 0, reverse=True, label="reverse"),
    cum_sum(SHAPE, -2, exclusive=True, reverse=True, label="both"),
    cum_sum(BEYOND_INT32, 1, kinds=("int64",), label="exact"),
    cum_sum((2, 0), 1, label="empty"),
]

import numpy as np

from glowpy.testing.harness import FLOATS, INDICES, Case, Draw

NAN, INF = np.nan, np.inf
KINDS = (*FLOATS, *INDICES, "uint64", "int8q", "int32q")
TIES = Draw(values=np.random.default_rng(0).integers(4, size=(5, 40)))
AWKWARD = Draw(
    values=[
        [NAN, 1, 3, NAN, -2, 3],
        [NAN, NAN, NAN, NAN, NAN, NAN],
        [NAN, -INF, -INF, NAN, -INF, NAN],
        [NAN, NAN, INF, INF, NAN, INF],
        [0.0, -0.0, 0.0, -0.0, 0.0, -0.0],
    ]
)
EXACT = np.array([[2**60, 2**60 + 1, 2**60 - 1]])


def arg_extremes(op, choose):
    def first_extreme(run):
        return choose(np.flatnonzero(run == run), key=run.__getitem__, default=0)

    def row(src, axis, keep_dims=False, index="int64", **row):
        def oracle(x):
            found = np.apply_along_axis(first_extreme, axis, x)
            return np.expand_dims(found, axis) if keep_dims else found

        members = {"axis": axis, "keep_dims": keep_dims}
        return Case(op, {"src": src}, oracle, members, result_kinds={"dest": index}, **row)

    yield row((3, 9, 4), 1, kinds=KINDS)
    yield row((3, 9, 4), 0, keep_dims=True, index="int32", label="kept")
    yield row((9,), 0, label="to-a-scalar")
    yield row(TIES, 1, label="ties")
    yield row(AWKWARD, 1, label="awkward")
    yield row(EXACT, 1, kinds=("int64",), label="exact")


def top_k(drawn, k, index="int64", **row):
    def oracle(x):
        # A stable sort puts NaN last. Done on the mirrored row and read backwards, it keeps ties.
        order = x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1][..., :k]
        return np.take_along_axis(x, order, -1), order

    return Case("TopK", {"input": drawn}, oracle, {"k": k}, result_kinds={"indices": index}, **row)


def rank_rows(src, **row):
    def oracle(x):
        keys = [tuple((1, 0) if item != item else (0, item) for item in own) for own in x.tolist()]
        return np.array([sorted(set(keys)).index(key) for key in keys], np.int64)

    return Case("RankRows", {"src": src}, oracle, result_kinds={"dest": "int64"}, **row)


def non_zero(cond, shape, kinds=("int32",), **row):
    def oracle(x):
        found = np.flatnonzero(x)[: np.prod(shape)]
        return np.pad(found, (0, np.prod(shape) - found.size)).reshape(shape)

    free = ("dest", "cond") if row.get("members", {}).get("truncates") else ("dest",)
    return Case("NonZero", {"cond": cond}, oracle, kinds=kinds, free_shapes=free, **row)


def bucketize(src, boundaries, precision=np.float64, **row):
    def oracle(x):
        return (x[..., None] > precision(boundaries)).sum(axis=-1)

    members, results = {"boundaries": boundaries}, {"dest": "int32"}
    return Case("Bucketize", {"src": src}, oracle, members, result_kinds=results, **row)


CASES = [
    *arg_extremes("ArgMax", max),
    *arg_extremes("ArgMin", min),
    top_k((2, 3, 50), 7, kinds=KINDS),
    top_k((3, 50), 1, index="int32", label="one"),
    top_k((2, 33), 33, label="all"),
    top_k(TIES, 23, label="ties"),
    top_k(AWKWARD, 4, label="awkward"),
    top_k(EXACT, 2, kinds=("int64",), label="exact"),
    top_k((3, 4), 0, label="none"),
    top_k((0, 4), 2, label="no-rows"),
    rank_rows(
        Draw(values=np.random.default_rng(0).integers(2, size=(40, 3))),
        kinds=(*FLOATS, *INDICES, "bool"),
    ),
    rank_rows(Draw(values=np.transpose(AWKWARD.values)[:, 1:]), label="awkward"),
    rank_rows(EXACT.T, kinds=("int64",), label="exact"),
    rank_rows((3, 0), label="no-columns"),
    rank_rows((0, 3), label="no-rows"),
    non_zero(Draw((37,), "bool"), (37, 1), INDICES),
    non_zero(Draw((3, 5), "bool"), (20,), label="spare-room"),
    non_zero(np.ones(5, bool), (5, 1), label="all"),
    non_zero(np.zeros(5, bool), (5, 1), label="none"),
    non_zero(np.zeros(0, bool), (2,), label="empty"),
    non_zero(np.arange(100) % 45 == 3, (2,), label="truncated", members={"truncates": True}),
    *(
        Case(
            "CountNonZero",
            {"cond": Draw(shape, "bool")},
            np.count_nonzero,
            kinds=("int64",),
            free_shapes=("cond",),
        )
        for shape in ((), (0,), (3, 37))
    ),
    bucketize((3, 37), (-3, -0.5, 0, 1.25, 2), kinds=FLOATS[:2]),
    bucketize(AWKWARD, (-INF, 0, 1, 1, 3), label="awkward"),
    bucketize(Draw(values=[0.1, 0.7, 0.3]), (0.1, 0.3, 0.7), np.float32, label="on-the-boundary"),
    bucketize((0, 2), (1,), label="empty"),
]

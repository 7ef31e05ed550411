import numpy as np

from glowpy import ir
from glowpy.testing.harness import FLOATS, Case, Draw, Tensor
from glowpy.testing.ragged import FUSED, i32, i64, pooled, random_fused, segment_ids

LENGTHS = i32(3, 0, 1, 4, 0)
# No segment reaches the last two, so they may be anything.
INDICES = i64(6, 0, 6, 2, 5, 5, 1, 3, 99, -1)
TABLE, WEIGHTS = (7, 2, 3), INDICES.shape
SEGMENTS = {"indices": INDICES, "lengths": LENGTHS}
CODES = np.random.default_rng(0).integers(256, size=TABLE, dtype=np.uint8)


def weighted_sum(data, weights, indices, lengths):
    ids = segment_ids(lengths)
    return pooled(data, weights, indices, [np.flatnonzero(ids == s) for s in range(len(lengths))])


def plain_sum(data, indices, lengths):
    return weighted_sum(data, 1, indices, lengths)


def lengths_sum(data, lengths):
    sums = np.zeros((len(lengths), *data.shape[1:]))
    np.add.at(sums, segment_ids(lengths), data)
    return sums


def gradient(loss, x):
    """The sums are linear in each input, so a difference is exact at any step."""
    steps = np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(loss(x + step) - loss(x - step)) / 2 for step in steps], x.shape)


def weighted_gradients(data, weights, indices, lengths, dest_grad):
    def loss(data, weights):
        return np.sum(dest_grad * weighted_sum(data, weights, indices, lengths))

    return gradient(lambda x: loss(x, weights), data), gradient(lambda x: loss(data, x), weights)


def plain_gradient(data, indices, lengths, dest_grad):
    return weighted_gradients(data, np.ones(len(indices)), indices, lengths, dest_grad)[0]


def rowwise_sum(_, scales, offsets, *rest):
    return weighted_sum(CODES * scales[:, None, None] + offsets[:, None, None], *rest)


def fused_rows(kind):
    data, real = random_fused(kind)
    for dest, members in (("float32", {}), ("float16", {"use_fp16_accumulation": True})):
        yield Case(
            "FusedRowwiseQuantizedSparseLengthsSum",
            {"data": data, **SEGMENTS},
            lambda _, *rest: plain_sum(real, *rest),
            members,
            (dest,),
            label=kind,
        )
    yield Case(
        "FusedRowwiseQuantizedSparseLengthsWeightedSum",
        {"data": data, "weights": WEIGHTS, **SEGMENTS},
        lambda _, *rest: weighted_sum(real, *rest),
        kinds=("float32", "float16"),
        label=kind,
    )


CASES = [
    Case("LengthsSum", {"data": (8, 2, 3), "lengths": LENGTHS}, lengths_sum, kinds=FLOATS),
    Case("LengthsSum", {"data": (0, 3), "lengths": i32(0, 0)}, lengths_sum, label="empty"),
    Case(
        "LengthsSum",
        {"data": Draw(values=[1, np.nan, np.inf, -np.inf, np.inf]), "lengths": i32(2, 2, 1)},
        lengths_sum,
        kinds=("float32", "float16"),
        label="edges",
    ),
    Case(
        "LengthsSum",
        {"data": Draw(values=np.ones(5000)), "lengths": i32(5000)},
        lengths_sum,
        kinds=("float16", "bfloat16"),
        label="long",
    ),
    Case(
        "SparseLengthsSum",
        {"data": TABLE, **SEGMENTS},
        plain_sum,
        kinds=(*FLOATS, "int8q", "uint8q"),
    ),
    Case(
        "SparseLengthsSum",
        {"data": (7,), "indices": i32(4, 4, 0), "lengths": i32(1, 1, 1)},
        plain_sum,
        {"lengths_mode": "AllOne", "avg_length": 1},
        label="hints",
    ),
    Case(
        "SparseLengthsSum",
        {"data": (7, 2), "indices": i64(), "lengths": i32()},
        plain_sum,
        label="empty",
    ),
    Case(
        "SparseLengthsWeightedSum",
        {"data": TABLE, "weights": WEIGHTS, **SEGMENTS},
        weighted_sum,
        kinds=(*FLOATS, "int8q"),
    ),
    Case(
        "SparseLengthsSumGrad",
        {"data": TABLE, **SEGMENTS, "dest_grad": (5, 2, 3)},
        plain_gradient,
        kinds=FLOATS,
    ),
    Case(
        "SparseLengthsWeightedSumGrad",
        {"data": TABLE, "weights": WEIGHTS, **SEGMENTS, "dest_grad": (5, 2, 3)},
        weighted_gradients,
        kinds=FLOATS,
    ),
    Case(
        "RowwiseQuantizedSparseLengthsWeightedSum",
        {
            "data": Tensor(ir.TensorType("uint8q", TABLE, scale=9, offset=77), CODES),
            "scales": Draw((7,), low=0, high=0.1),
            "offsets": (7,),
            "weights": WEIGHTS,
            **SEGMENTS,
        },
        rowwise_sum,
        kinds=("float32", "float16"),
    ),
    *(case for kind in FUSED for case in fused_rows(kind)),
]

"""Attention, against its formula."""

import numpy as np
from scipy.special import softmax

from glowpy.testing.harness import FLOATS, Case, Draw

ALTERNATE = (0, 2, 1, 3)
VISIBLE = np.array([[[1, 0, 1, 1], [0, 0, 0, 0], [0, 0, 1, 0]]], bool)


def near_zero(*shape):
    return Draw(shape, low=-1, high=1)


def attended(query, key, values, bias=0, scale=1):
    return softmax(scale * query @ key.swapaxes(-1, -2) + bias, axis=-1) @ values


def length_first(query, key, values, masks):
    heads = (x.transpose(ALTERNATE) for x in (query, key, values))
    return attended(*heads, masks[0], scale=0.3).transpose(ALTERNATE)


def masked(fill, undefined):
    def oracle(query, key, values, masks):
        scores = np.where(masks[0], query @ key.swapaxes(-1, -2), fill) + masks[1]
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(softmax(scores, axis=-1), nan=undefined) @ values

    return oracle


def in_band(lowest, highest, hide):
    """The edges are diagonals of the scores. The last mask, if there are two, moves them."""

    def oracle(query, key, values, masks=()):
        lead = np.arange(4) - np.arange(3)[:, None] - (masks[1] if len(masks) == 2 else 0)
        scores = hide(
            (lowest <= lead) & (lead <= highest), query @ key.swapaxes(-1, -2), *masks[:1]
        )
        return softmax(scores, axis=-1) @ values

    return oracle


def cache_update(length, clears_all, **row):
    def oracle(dest, src, starts):
        dest = dest.copy()
        for entry, start in enumerate(starts):
            dest[entry, :, start : None if clears_all else length] = 0
            dest[entry, :, start : start + 2] = src[entry]
        return dest

    starts = Draw(kind="int64", values=[3, 0])
    inputs = {"dest": (2, 3, 8, 19), "src": (2, 3, 2, 19), "starts": starts}
    return Case("UpdateCache", inputs, oracle, {"length": length, "clears_all": clears_all}, **row)


SMALL = {"query": near_zero(2, 3, 5), "key": near_zero(2, 4, 5), "values": (2, 4, 7)}
MASKED = {**SMALL, "masks": [VISIBLE, (2, 1, 4)]}
CASES = [
    Case("Attention", SMALL, attended, kinds=FLOATS),
    Case(
        "Attention",
        {
            "query": near_zero(2, 19, 3, 5),
            "key": near_zero(2, 4, 3, 5),
            "values": (2, 4, 3, 7),
            "masks": [(2, 1, 19, 4)],
        },
        length_first,
        {"scale": 0.3}
        | {f"{name}_shuffle": ALTERNATE for name in ("query", "key", "values", "dest")},
        label="shuffled",
    ),
    Case(
        "Attention",
        {**SMALL, "query": near_zero(6, 3, 5)},
        lambda query, key, values: attended(query, key.repeat(3, 0), values.repeat(3, 0)),
        label="grouped",
    ),
    Case("Attention", MASKED, masked(-np.inf, np.nan), label="blind"),
    Case("Attention", MASKED, masked(-np.inf, 0), {"zero_undefined": True}, label="zeroed"),
    Case("Attention", MASKED, masked(-2, 0), {"fill": -2.0}, label="filled"),
    Case(
        "Attention",
        SMALL,
        in_band(-9, 1, lambda band, scores: np.where(band, scores, -np.inf)),
        {"causal": True, "diagonal": 1},
        label="causal",
    ),
    Case(
        "Attention",
        {**SMALL, "masks": [VISIBLE]},
        in_band(0, 9, lambda band, scores, visible: np.where(band & visible, scores, -2)),
        {"window": 1, "fill": -2.0, "banded": [0]},
        label="recent",
    ),
    Case(
        "Attention",
        {**SMALL, "masks": [(2, 1, 4), np.array([[[1]], [[-1]]])]},
        in_band(-1, 0, lambda band, scores, bias: scores + np.where(band, bias, -2)),
        {"causal": True, "window": 2, "fill": -2.0, "banded": [0]},
        label="shifted",
    ),
    Case(
        "Attention",
        {**SMALL, "key": (2, 0, 5), "values": (2, 0, 7)},
        lambda *_: np.zeros((2, 3, 7)),
        label="no-keys",
    ),
    Case(
        "Attention",
        {**SMALL, "key": near_zero(2, 6, 5), "values": (2, 9, 7)},
        lambda query, key, values: attended(query, key[:, :4], values[:, :4]),
        {"keys": 4},
        label="spare-rows",
    ),
    Case(
        "Attention",
        {**SMALL, "key": Draw((2, 4, 5), "float16", -1, 1), "values": Draw((2, 4, 7), "float16")},
        attended,
        label="float16-cache",
    ),
    cache_update(6, clears_all=False, kinds=(*FLOATS, "int8")),
    cache_update(5, clears_all=True, label="cleared"),
]

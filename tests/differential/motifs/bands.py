"""Attention under causal and sliding-window masks as exporters spell them, and near misses."""

import math

import numpy as np

from tests.differential.sketch import SMALL, WIDE, between

_LOWEST = float(np.finfo(np.float32).min)
_TABLE = 420


def banded_attention(g):
    batch, heads, depth = g.size(), g.size((1, 2)), g.choice((1, 8, 17))
    queries = g.size(g.choice((SMALL, WIDE)))
    keys = queries if g.chance(0.4) else g.size(WIDE)
    query, key, values = (g.input((batch, heads, n, depth)) for n in (queries, keys, keys))
    scores = g.op("MatMul", query, g.transpose(key, (0, 1, 3, 2)))
    sizes = [g.op("Shape", x, start=2, end=3) for x in (query, key)]
    fill = g.choice((-math.inf, _LOWEST, _LOWEST, -1e4, -3))
    visible = g.choice((_compared, _compared, _triangle, _sliced))(g, queries, keys, *sizes)

    def bias(flags):
        return g.op("Where", flags, g.constant(0), g.constant(fill))

    def tokens(generator, shape, call):
        padding = generator.integers(0, shape[-1] + 1, (*shape[:-1], 1))
        return np.arange(shape[-1]) >= padding

    is_token = g.input((batch, 1, 1, keys), bool, tokens)
    match g.choice(("alone", "and", "and", "or", "selected", "summed", "in turn", "inverted")):
        case "alone":
            scores = g.op("Add", scores, bias(visible))
        case "and" | "or" as how:
            scores = g.op("Add", scores, bias(g.op(how.title(), visible, is_token)))
        case "selected":
            scores = g.op("Add", g.op("Where", visible, scores, g.constant(fill)), bias(is_token))
        case "summed":
            other = bias(is_token) if g.chance(0.7) else g.input((heads, 1, keys))
            scores = g.op("Add", scores, g.op("Add", *g.sample((bias(visible), other), 2)))
        case "in turn":
            scores = g.op("Add", g.op("Add", scores, g.input((queries, keys))), bias(visible))
        case "inverted":
            flags = g.op("Cast", g.op("And", is_token, visible), to=1)
            hidden = g.op("Sub", g.constant(1), flags)
            scores = g.op("Add", scores, g.op("Mul", hidden, g.constant(max(fill, _LOWEST))))
    result = g.op("MatMul", g.op("Softmax", scores), values)
    return g.op("Where", g.op("IsNaN", result), g.constant(7), result)


def _offset(g, queries, keys):
    """A scalar: the length of the cache, a number, or data."""
    cache = g.op("Squeeze", g.op("Sub", keys, queries), shape=())
    return g.choice((cache, cache, g.integers(g.choice((0, 0, 1, -2, 50))), _fed(g, ())))


def _fed(g, shape):
    return g.input(shape, np.int64, between(-5, 120))


def _compared(g, queries, keys, *sizes):
    def positions(size, count, axes):
        step, end = g.integers(1 if g.chance(0.95) else 2), g.op("Squeeze", count, shape=())
        every = g.op("Range", g.integers(0), g.op("Mul", end, step), step, shape=[size])
        return g.op("Unsqueeze", every, g.integers(axes))

    key = positions(keys, sizes[1], [0])
    own = g.op("Add", positions(queries, sizes[0], [1]), _offset(g, *sizes))
    own = _fed(g, (queries, 1)) if g.chance(0.15) else own

    def at_most(a, b):
        name = g.choice(("Less", "LessOrEqual", "Greater", "GreaterOrEqual"))
        if g.chance(0.3):
            return g.op("Not", g.op(name, *((b, a) if "Less" in name else (a, b))))
        return g.op(name, *((a, b) if "Less" in name else (b, a)))

    window = g.integers(g.choice((0, 1, 5, 100)))
    causal, recent = at_most(key, own), at_most(g.op("Sub", own, window), key)
    both = g.op("And", causal, recent)
    near = at_most(g.op("Abs", g.op("Sub", *g.sample((own, key), 2))), window)
    return g.choice((causal, causal, recent, both, both, near, g.op("Not", g.choice((both, near)))))


def _triangle(g, queries, keys, *sizes):
    ones = g.expand(g.constant(1), (queries, keys))
    is_upper = g.chance(0.4)
    kept = g.op("Trilu", ones, _offset(g, *sizes), upper=int(is_upper))
    if g.chance(0.3):
        kept = g.op("Trilu", kept, g.integers(g.choice((-7, 0, 7))), upper=int(not is_upper))
    return g.op("Equal", kept, g.constant(0 if is_upper and g.chance(0.8) else 1))


def _sliced(g, queries, keys, query_count, key_count):
    table = np.tri(_TABLE, k=g.choice((0, 0, -1, 3)), dtype=bool)
    table &= ~np.tri(_TABLE, k=g.choice((-_TABLE, -_TABLE, -20)), dtype=bool)
    table[5, 2] ^= g.chance(0.15)
    first = g.choice((g.integers([0]), g.integers([3]), key_count))
    starts = g.op("Concat", first, g.integers([g.choice((0, 0, 2))]), axis=0)
    ends = g.op("Add", starts, g.op("Concat", query_count, key_count, axis=0))
    return g.op("Slice", g.constant(table, bool), starts, ends, shape=(queries, keys))

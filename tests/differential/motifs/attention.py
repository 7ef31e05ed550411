"""Attention as exporters spell it out, and as none would."""

import math

import numpy as np

from tests.differential.motifs import steps
from tests.differential.sketch import SMALL, WIDE, between

_LOWEST = float(np.finfo(np.float32).min)
_DEPTHS = (1, 2, 3, 8, 16, 17, 40, 64)


def attention(g):
    leading = [g.size((1, 2, 2, 3, 4)) for _ in range(g.choice((0, 1, 2, 2, 2, 3)))]
    queries = g.size(g.choice((SMALL, WIDE)))
    keys = queries if g.chance(0.3) else g.size(g.choice((SMALL, WIDE)))
    depth, value_depth = (g.size(_DEPTHS, static=g.chance(0.9)) for _ in range(2))
    if g.chance(0.1):  # Then no size tells one axis from another.
        queries = keys = depth = value_depth = 2
        leading = [2] * len(leading)
    source = _sources(g, leading)
    query = _scaled(g, _rearranged(g, (*source(True), queries, depth)), 0.3)
    key = _scaled(g, _matrices(g, source(False), keys, depth), 0.15)
    key = _scaled(g, g.transpose(key, (*range(key.rank - 2), key.rank - 1, key.rank - 2)), 0.15)
    values = _scaled(g, _matrices(g, source(False), keys, value_depth), 0.05)
    if g.chance(0.1):
        key = _rearranged(g, (*leading, depth, keys))

    full, folded = (*leading, queries, keys), ((*leading,), queries, keys)
    is_folded = len(leading) > 1 and g.chance(0.25)
    if is_folded:
        query, key, values = (
            g.reshape(g.expand(x, (*leading, *last)), (folded[0], *last))
            for x, last in (
                (query, (queries, depth)),
                (key, (depth, keys)),
                (values, (keys, value_depth)),
            )
        )
    scores = g.op("MatMul", query, key)
    scores = _scaled(g, g.reshape(scores, full) if is_folded else scores, 0.5)
    for _ in range(g.choice((0, 1, 1, 1, 2, 3))):
        scores = _scaled(g, _masked(g, scores, full), 0.05)
    scores = g.reshape(g.expand(scores, full), folded) if is_folded else scores
    weights = g.op("Softmax", scores, axis=-1 if g.chance(0.95) else -2)
    if g.chance(0.25):
        weights = g.op("Where", g.op("IsNaN", weights), g.constant(g.choice((0, 0, 0, 1))), weights)
    result = g.op("MatMul", weights, values)
    result = g.reshape(result, (*leading, queries, value_depth)) if is_folded else result
    if g.chance(0.6):
        result = g.transpose(result, (*g.permutation(result.rank - 1), result.rank - 1))
    # Operators differ on NaN, which a row without a visible key gives.
    return g.op("Where", g.op("IsNaN", result), g.constant(7), result)


def _sources(g, leading):
    """Gives an operand's leading axes. A pair stands for heads, and how often each repeats."""
    if leading and isinstance(leading[-1], int) and g.chance(0.3):
        group = g.choice((2, 2, 3))
        heads, leading[-1] = leading[-1], leading[-1] * group

        def grouped(is_query):
            pair = (heads, group) if g.chance(0.9) else (group, heads)
            return leading if is_query else (*leading[:-1], pair)

        return grouped
    repeating = g.repeating(leading) if g.chance(0.15) else leading
    return lambda is_query: (
        g.repeating(leading) if g.chance(0.05) else leading if is_query else repeating
    )


def _matrices(g, leading, rows, columns):
    if not leading or not isinstance(leading[-1], tuple):
        return _rearranged(g, (*leading, rows, columns))
    *outer, pair = leading
    kept = 0 if g.chance(0.85) else 1
    once = g.op(
        "Unsqueeze", _rearranged(g, (*outer, pair[kept], rows, columns)), g.integers([-3 - kept])
    )
    return g.reshape(g.expand(once, (*outer, *pair, rows, columns)), (*outer, pair, rows, columns))


def _rearranged(g, shape, most=3):
    """A tensor of this shape, at the end of some transposes and reshapes."""
    rank, how = (
        len(shape),
        g.choice(("given", "heads", "heads", "any", "split", "joined", "swapped")),
    )
    if how == "given" or not most or rank < 2:
        return g.operand(shape, constant=0.1)
    if how in ("heads", "any"):
        perm = g.permutation(rank) if how == "any" else [*g.permutation(rank - 1), rank - 1]
        before = [shape[perm.index(axis)] for axis in range(rank)]
        return g.transpose(_rearranged(g, before, most - 1), perm)
    before, axis = list(shape), g.randrange(rank - 1)
    a, b = before[axis : axis + 2]
    if how == "swapped":
        before[axis : axis + 2] = b, a
    elif how == "joined" and isinstance(a, int) and isinstance(b, int):
        before[axis : axis + 2] = [a * b]
    elif isinstance(b, int) and b % 2 == 0:
        before[axis + 1 : axis + 2] = 2, b // 2
    else:
        before.insert(g.randint(0, rank), 1)
    return g.reshape(_rearranged(g, before, most - 1), shape)


def _scaled(g, x, probability):
    if not g.chance(probability):
        return x
    if g.chance(0.1):
        return steps.unary(g, x)
    by = g.constant(g.choice((0.25, 0.3, -0.5, 1, 2)))
    return g.op("Div", x, by) if g.chance(0.4) else g.op("Mul", *g.sample((x, by), 2))


def _masked(g, scores, full):
    shape, fill = g.repeating(full), g.choice((-math.inf, -math.inf, _LOWEST, -1e9, -30, 0))
    hidden_share = g.choice((0, 0.3, 0.9, 1))

    def visible(generator, shape, call):
        return generator.random(shape) >= hidden_share

    if g.chance(0.5):
        kinds = (between(-3, 3), lambda *arguments: np.where(visible(*arguments), 0, fill))
        mask = g.operand(shape, fill=g.choice(kinds), constant=0.3)
        return g.op("Add", *g.sample((scores, g.expand(mask, full) if g.chance(0.1) else mask), 2))
    mask = g.operand(shape, bool, visible, constant=0.3)
    return g.op("Where", mask, *g.sample((scores, g.constant(fill)), 2))

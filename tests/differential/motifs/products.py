"""Matrix products, with operands that are transposed, batched, constant or a single row."""

from tests.differential.motifs import steps
from tests.differential.sketch import WIDE


def product(g):
    batch = [g.size() for _ in range(g.choice((0, 0, 1, 1, 2)))]
    rows = g.size(g.choice((WIDE, (1, 1, 2))))
    depth, columns = (g.size((*WIDE, 257, 300), static=g.chance(0.6)) for _ in range(2))
    if not batch and g.chance(0.3):
        return _gemm(g, rows, depth, columns)
    lhs = _factor(g, (*batch, rows, depth) if g.chance(0.9) else (depth,), constant=0.1)
    if lhs.rank > 1 and g.chance(0.1):
        return g.op("MatMul", lhs, _turned(g, lhs))
    leading = g.choice((batch, (), g.repeating(batch)))
    return g.op(
        "MatMul", lhs, _factor(g, (*leading, depth, columns) if g.chance(0.9) else (depth,))
    )


def tied_table(g):
    """A table that is looked up and then multiplied by, as a language model's embeddings are."""
    table = g.operand([g.size(WIDE, static=True) for _ in range(2)], constant=0.9)
    found = steps.unary(g, steps.gather(g, table, axis=0, shape=[g.size()]))
    if g.chance(0.5):
        return g.op("Gemm", found, table, transB=1)
    return g.op("MatMul", found, _turned(g, table))


def _gemm(g, rows, depth, columns):
    turn_a, turn_b = g.chance(0.3), g.chance(0.5)
    return g.op(
        "Gemm",
        g.input((depth, rows) if turn_a else (rows, depth)),
        g.operand((columns, depth) if turn_b else (depth, columns)),
        g.operand(g.repeating((rows, columns))) if g.chance(0.7) else None,
        transA=int(turn_a),
        transB=int(turn_b),
        alpha=g.choice((1.0, 0.5)),
        beta=g.choice((1.0, -2.0)),
    )


def _factor(g, shape, constant=0.5):
    if len(shape) < 2 or g.chance(0.5):
        return g.operand(shape, constant=constant)
    *batch, rows, columns = shape
    how = g.choice(("turned", "turned", "regrouped", "shuffled"))
    if how == "shuffled":
        perm = g.permutation(len(shape))
        return g.transpose(g.input([shape[perm.index(axis)] for axis in sorted(perm)]), perm)
    x = g.input((*(batch[::-1] if how == "regrouped" else batch), columns, rows))
    turned = _turned(g, steps.unary(g, x) if g.chance(0.4) else x)
    return g.reshape(turned, shape) if how == "regrouped" else turned


def _turned(g, x):
    return g.transpose(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2))


def after_relu(g):
    """A product whose left operand has some share of zeros."""
    depth, columns = g.choice((32, 70, 200)), g.choice((20, 64, 150, 330))
    x = g.op("Sub", g.input([g.size((1, 2, 7, 50)), depth]), g.constant(g.choice((-1, 0, 1))))
    return g.op("MatMul", g.op("Relu", x), g.operand([depth, columns], constant=0.9))

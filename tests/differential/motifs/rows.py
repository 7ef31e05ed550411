"""Reductions, and what is made of them."""

from tests.differential.motifs import steps
from tests.differential.sketch import WIDE


def embedding_bag(g):
    table = g.operand([g.size(g.choice((WIDE, (1, 2, 3)))) for _ in range(g.randint(1, 3))])
    table = steps.transpose(g, table) if g.chance(0.25) else table
    axis, bags = g.randrange(table.rank), [g.size() for _ in range(g.randint(1, 3))]
    slices = steps.gather(g, table, axis, bags)
    slices = steps.pointwise(g, slices) if g.chance(0.15) else slices
    along = axis + len(bags) - 1 if g.chance(0.8) else g.randrange(slices.rank)
    kind = g.choice(("ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax"))
    return g.op(kind, slices, g.integers([along]), keepdims=g.randint(0, 1))


def reduction(g):
    x = steps.wander(g, g.input(steps.any_shape(g)), most=1)
    for _ in range(g.randint(0, 3)):
        x = steps.pointwise(g, x)
    return steps.reduce(g, x) if x.rank else steps.unary(g, x)


def layer_norm(g):
    x = g.input([*steps.any_shape(g, 0)[:2], g.size((8, 17, 33, 64))])

    def mean(of):
        return g.op("ReduceMean", of, g.integers([-1 if g.chance(0.9) else 0]))

    def parameter():
        return g.operand(x.shape[-1:] if g.chance(0.8) else g.repeating(x.shape))

    centred = g.op("Sub", x, mean(x))
    squares = g.op("Pow", centred, g.constant(2))
    deviation = g.op("Sqrt", g.op("Add", mean(squares), g.constant(g.choice((1e-3, 0.5)))))
    return g.op("Add", g.op("Mul", g.op("Div", centred, deviation), parameter()), parameter())


def selected_tokens(g):
    """A few layers that work row by row, of whose result only a part is read."""
    width = g.choice((3, 16, 20))
    x = g.input([g.size((1, 1, 2)), g.size((4, 5, 9)), width])
    for _ in range(g.randint(1, 2)):
        y = g.op("MatMul", x, g.operand([width, width], constant=0.9))
        y = g.op("Add", y, g.operand(g.repeating(x.shape)))
        if g.chance(0.5):
            y = g.op("LayerNormalization", y, g.operand([width]), epsilon=0.1)
        elif g.chance(0.5):
            y = g.op("Mul", y, g.op("ReduceMean", y, g.integers([g.choice((-1, -1, 1))])))
        x = g.op("Add", g.op("Tanh", y), x)
    axis = g.choice((1, 1, 1, 0, 2))
    if g.chance(0.5):
        return steps.gather(g, x, axis, g.choice(([], [1], [2])))
    first, end = g.choice(((0, 1), (-1, 99), (1, 3)))
    return g.op("Slice", x, *(g.integers([each]) for each in (first, end, axis)))

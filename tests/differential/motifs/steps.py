"""Single operators that can follow any float tensor."""

import math

import numpy as np
from onnx import TensorProto

from tests.differential.sketch import SMALL, WIDE, between


def any_shape(g, least_rank=1):
    shape = [g.size() for _ in range(g.randint(least_rank, 4))]
    for axis in g.sample(range(len(shape)), min(len(shape), g.randint(1, 2))):
        shape[axis] = g.size(WIDE)
    return shape


def chain(g):
    return wander(g, pointwise(g, g.input(any_shape(g, 0))), most=8)


def movement(g):
    """Elements of every size are moved by code of their own."""
    dtype = g.choice((bool, np.int8, np.float16, np.int32, np.int64, np.float64))
    x = g.input(any_shape(g), dtype, between(0, 1) if dtype is bool else between(-99, 99))
    for _ in range(g.randint(1, 3)):
        x = g.choice((gather, gather, transpose, regroup, cut))(g, x) if x.rank else x
    return g.op("Cast", x, to=TensorProto.FLOAT)


def wander(g, x, most):
    for _ in range(g.randint(0, most)):
        x = g.choice(_STEPS if x.rank else _POINTWISE)(g, x)
    return x


def pointwise(g, x):
    return g.choice(_POINTWISE)(g, x)


def unary(g, x):
    kinds = ("Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Erf", "LeakyRelu", "HardSwish", "Identity")
    return g.op(g.choice(kinds), x)


def binary(g, x):
    """The other operand is new, or one that something else reads too."""
    shared = [each for each in g.computed if (each.shape, each.dtype) == (x.shape, x.dtype)]
    if shared and None not in x.shape and g.chance(0.35):
        other = g.choice(shared)
    elif g.chance(0.2):
        other = g.constant(g.choice((0, 1, -1, 0.5, 2)))
    else:
        other = g.operand(g.repeating(x.shape))
    return g.op(g.choice(("Add", "Add", "Sub", "Mul", "Max", "Min")), *g.sample((x, other), 2))


def clip(g, x):
    def bound(choices):
        if g.chance(0.2):
            return None
        return g.input(()) if g.chance(0.1) else g.constant(g.choice(choices))

    return g.op("Clip", x, bound((0, 0, -1, 0.75, -math.inf)), bound((6, 0.5, 0, -2, math.inf)))


def where(g, x):
    other = g.constant(0) if g.chance(0.5) else g.operand(g.repeating(x.shape))
    condition = g.operand(g.repeating(x.shape), bool, between(0, 1))
    return g.op("Where", condition, *g.sample((x, other), 2))


def gelu(g, x):
    inner = g.op("Div", x, g.constant(g.choice((math.sqrt(2), math.sqrt(2), 1.5))))
    gate = g.op("Add", g.op("Erf", inner), g.constant(1))
    a, b, c = g.sample((x, gate, g.constant(g.choice((0.5, 0.5, 0.25)))), 3)
    return g.op("Mul", g.op("Mul", a, b), c)


def transpose(g, x):
    return g.transpose(x, g.permutation(x.rank))


def regroup(g, x):
    if None in x.shape:
        return g.op("Unsqueeze", x, g.integers([g.randint(0, x.rank)]))
    sizes = g.sample(x.shape, x.rank) if g.chance(0.3) else x.shape
    first, last = sorted(g.randint(0, x.rank) for _ in range(2))
    return g.reshape(x, (*sizes[:first], tuple(sizes[first:last]), *sizes[last:]))


def cut(g, x):
    start, end, step = g.choice(((0, 1, 1), (1, 999, 1), (0, -1, 1), (0, 999, 2), (-1, -999, -1)))
    bounds = (g.integers([number]) for number in (start, end, g.randrange(x.rank), step))
    shape = None if all(isinstance(size, int) for size in x.shape) else (None,) * x.rank
    return g.op("Slice", x, *bounds, shape=shape)


def concat(g, x):
    return g.op("Concat", x, unary(g, x), axis=g.randrange(x.rank))


def reduce(g, x):
    axes = g.sample(range(x.rank), g.randint(1, x.rank) if g.chance(0.25) else 1)
    axes = [x.rank - 1] if g.chance(0.3) else axes
    kind = g.choice(("ReduceSum", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceL1"))
    if kind == "ReduceMean" and g.has_steps:
        kind = "ReduceSum"  # Only onnx.reference has the mean of nothing right, and fails on loops.
    return g.op(kind, x, g.integers(axes), keepdims=g.randint(0, 1))


def softmax(g, x):
    return g.op(g.choice(("Softmax", "LogSoftmax")), x, axis=g.choice((-1, g.randrange(x.rank))))


def gather(g, x, axis=None, shape=None):
    axis = g.randrange(x.rank) if axis is None else axis
    if shape is None:
        shape = [g.size((*SMALL, 17)) for _ in range(g.randint(0, 2 if x.rank < 4 else 1))]

    def within(generator, shape, call):
        size = g.size_in(call, x.shape[axis]) or 1
        return generator.integers(-size, size, shape)

    constant = 0.3 if isinstance(x.shape[axis], int) else 0
    indices = g.operand(shape, g.choice((np.int64, np.int32)), within, constant)
    return g.op("Gather", x, indices, axis=axis)


_POINTWISE = (unary, binary, binary, binary, clip, where, gelu)
_STEPS = (*_POINTWISE, transpose, transpose, regroup, cut, concat, reduce, softmax, gather)

"""Sizes that are fed, or computed through floats, over a long sequence of calls."""

import numpy as np
from onnx import TensorProto

from tests.differential.sketch import between

_FACTORS = (0.25, 0.5, 0.7, 1 / 3, 1.1, 1.5, 2, 3)


def computed_sizes(g):
    g.plan_many_calls()
    sides = [g.symbol([g.randint(12, 40) for _ in range(g.calls)]) for _ in range(2)]
    x = g.input((g.size((1, 2)), g.size((1, 3, 8), static=True), sides[0], g.choice(sides)))
    for step in g.choices(_STEPS, k=g.randint(1, 3)):
        x = step(g, x)
    return x


def _uniform(low, high):
    return lambda generator, shape, call: generator.uniform(low, high, shape)


def _image(g, kind, x, *operands, **attributes):
    return g.op(kind, x, *operands, shape=(*x.shape[:2], None, None), **attributes)


def _sides(g, x, dtype=np.int64):
    sides = g.op("Shape", x, start=2)
    to = {np.float32: TensorProto.FLOAT, np.float64: TensorProto.DOUBLE}.get(dtype)
    return g.op("Cast", sides, to=to) if to else sides


def _new_sides(g, x):
    """Each is at least 4."""
    dtype = g.choice((np.float32, np.float32, np.float64))
    real = _sides(g, x, dtype)
    for _ in range(g.randint(1, 2)):
        if g.chance(0.2):
            factor = g.input([g.choice((1, 2))], dtype, _uniform(0.6, 1.6))
        else:
            factor = g.constant(g.choice(_FACTORS), dtype)
        real = g.op(g.choice(("Mul", "Mul", "Div", "Add")), real, factor)
        real = g.op(g.choice(("Floor", "Ceil", "Round", "Identity", "Sqrt", "Softplus")), real)
    real = g.op("Min", real, g.constant(60, dtype))
    return g.op("Max", g.op("Cast", real, to=TensorProto.INT64), g.integers(4))


def _resized(g, x):
    sizes = g.op("Concat", g.op("Shape", x, end=2), _new_sides(g, x), axis=0)
    return _image(g, "Resize", x, None, None, sizes, mode="linear")


def _scaled(g, x):
    if g.chance(0.5):
        scales = g.input([2], fill=_uniform(1.3, 2))
    else:
        wanted = g.op("Cast", _new_sides(g, x), to=TensorProto.FLOAT)
        scales = g.op("Div", wanted, _sides(g, x, np.float32))
    scales = g.op("Concat", g.constant([1, 1]), scales, axis=0)
    return _image(g, "Resize", x, None, scales, mode=g.choice(("nearest", "linear")))


def _padded_to_a_multiple(g, x):
    step = g.constant(g.choice((2, 7, 8, 32)))
    parts = g.op("Ceil", g.op("Div", _sides(g, x, np.float32), step))
    wanted = g.op("Cast", g.op("Mul", parts, step), to=TensorProto.INT64)
    pads = g.op("Concat", g.integers([0] * 6), g.op("Sub", wanted, _sides(g, x)), axis=0)
    return _image(g, "Pad", x, pads, mode=g.choice(("constant", "edge")))


def _padded(g, x):
    pads, axes = g.input([4], np.int64, between(-1, 3)), g.integers([2, 3])
    return _image(g, "Pad", x, pads, None, axes, mode=g.choice(("constant", "edge")))


def _sliced(g, x):
    starts = g.input(
        [2], np.int64, lambda generator, shape, _: generator.choice((-50, -4, 0, 1), 2)
    )
    ends = g.input([2], np.int64, lambda generator, shape, _: generator.choice((-1, 45, 2**40), 2))
    steps = g.input([2], np.int64, between(1, 2)) if g.chance(0.3) else None
    return _image(g, "Slice", x, starts, ends, g.integers([2, 3]), steps)


def _convolved(g, x):
    filter = g.operand((g.choice((2, 8)), x.shape[1], 3, 3), constant=1)
    shape = (x.shape[0], filter.shape[0], None, None)
    return g.op("Conv", x, filter, shape=shape, pads=[1] * 4, strides=[g.randint(1, 2)] * 2)


_STEPS = (_resized, _scaled, _padded_to_a_multiple, _padded, _sliced, _convolved)

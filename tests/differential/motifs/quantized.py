"""Layers between QuantizeLinear and DequantizeLinear.

Scales are powers of two. Every sum is then exact, so no rounding can go either way.
"""

import numpy as np
from onnx import TensorProto

from tests.differential.motifs import steps
from tests.differential.sketch import WIDE, between

_BYTES = (np.uint8, np.int8)
_CHANNELS = (1, 3, 4, 5, 16, 17, 32, 40)


def layers(g):
    if is_image := g.chance(0.5):
        shape = (g.size((1, 2)), g.choice(_CHANNELS), g.size((3, 4, 7, 9)), g.size((3, 5, 8)))
    else:
        rows = [g.size(g.choice((WIDE, (1, 2)))), *(g.size() for _ in range(g.randint(0, 1)))]
        shape = (*rows, g.choice(WIDE))
    x = g.input(shape, fill=lambda *arguments: between(-64, 64)(*arguments) / 16)
    x = _round_trip(g, x) if g.chance(0.85) else x
    for _ in range(g.randint(1, 2)):
        x = (_convolution if is_image else _product)(g, x)
        for _ in range(g.randint(0, 2)):
            x = g.choice((_relu, steps.clip, _residual, _gate, _round_trip))(g, x)
        x = _round_trip(g, x)
        if g.chance(0.5):
            x = g.choice((_pool, _concat) if is_image else (_concat,))(g, x)
    if g.chance(0.4):
        x = g.choice((steps.transpose, steps.regroup, steps.cut, steps.gather))(g, x)
    return _round_trip(g, x) if g.chance(0.3) else x


def integer_operator(g):
    """The operators that take codes themselves."""
    if is_image := g.chance(0.5):
        group, side = g.choice((1, 1, 2, 8)), g.choice((1, 2, 3))
        depth, columns = g.choice((1, *_CHANNELS)), group * g.choice((1, *_CHANNELS))
        left = (g.size((1, 2)), group * depth, g.size((5, 6, 9)), g.size((5, 8)))
        right = (columns, depth, side, side)
        window = {name: [g.randint(1, 2), g.randint(1, 2)] for name in ("strides", "dilations")}
        attributes = {"group": group, "pads": [g.randint(0, 2) for _ in range(4)], **window}
    else:
        batch = [g.size() for _ in range(g.randint(0, 2))]
        depth, columns = g.choice((*WIDE, 600)), g.choice(WIDE)
        left = (*batch, g.size(g.choice((WIDE, (1, 2)))), depth)
        right, attributes = (*g.choice(((), (), batch)), depth, columns), {}
    dtype, weight_dtype = g.choice(_BYTES), g.choice(_BYTES)
    x, weights = _codes(g, left, dtype, constant=0), _codes(g, right, weight_dtype)
    coding = _coding(g, dtype, (), (-4, 0))
    per_column = g.chance(0.4) and (is_image or len(right) == 2)
    weight_coding = _coding(g, weight_dtype, [columns] if per_column else (), (-9, -8))
    kind = "Conv" if is_image else "MatMul"
    if g.chance(0.5):
        sums = g.op(f"{kind}Integer", x, weights, coding[1], weight_coding[1], **attributes)
        return g.op("Cast", sums, to=TensorProto.FLOAT)
    bias = [g.operand([columns], np.int32, between(-999, 999), 0.9)] if is_image else []
    result_coding = _coding(g, dtype, (), (0, 3))
    operands = (x, *coding, weights, *weight_coding, *result_coding, *bias)
    return g.op("DequantizeLinear", g.op(f"QLinear{kind}", *operands, **attributes), *result_coding)


def _codes(g, shape, dtype, constant=0.92):
    """Some would fit in 4 or 7 bits, which have kernels of their own."""
    limits, spare = np.iinfo(dtype), g.choice((0, 0, 1, 4))
    return g.operand(shape, dtype, between(limits.min >> spare, limits.max >> spare), constant)


def _coding(g, dtype, shape, exponents):
    limits = np.iinfo(dtype)
    scale = g.operand(shape, fill=lambda *a: 2.0 ** between(*exponents)(*a), constant=0.92)
    middle = (limits.min + limits.max + 1) // 2
    offsets = g.choice(
        ((0, 0), (middle, middle), (middle - 9, middle + 9), (limits.min, limits.max))
    )
    return scale, g.operand(shape, dtype, between(*offsets), constant=0.92)


def _round_trip(g, x):
    axis = g.randrange(x.rank) if x.rank else 0
    is_per_axis = x.rank and isinstance(x.shape[axis], int) and g.chance(0.15)
    dtype, shape = g.choice(_BYTES), [x.shape[axis]] if is_per_axis else ()
    coding = _coding(g, dtype, shape, (-4, 0))
    codes = g.op("QuantizeLinear", x, *coding, axis=axis)
    coding = coding if g.chance(0.9) else _coding(g, dtype, shape, (-4, 0))
    return g.op("DequantizeLinear", codes, *coding, axis=axis)


def _gate(g, x):
    return g.op("Mul", _round_trip(g, x), _round_trip(g, x))


def _weights(g, shape, axis):
    dtype = g.choice(_BYTES)
    codes = _codes(g, shape, dtype)
    axis = axis if g.chance(0.85) else 1 - axis
    if len(shape) == 2 and g.chance(0.35):
        block, blocks = g.choice((4, 16, 32)), list(shape)
        blocks[1 - axis] = -(-shape[1 - axis] // block)
        coding = _coding(g, dtype, blocks, (-9, -8))
        return g.op("DequantizeLinear", codes, *coding, axis=1 - axis, block_size=block)
    coding = _coding(g, dtype, g.choice(((), [shape[axis]])), (-9, -8))
    return g.op("DequantizeLinear", codes, *coding, axis=axis)


def _bias(g, size):
    return g.operand(
        [size], fill=lambda *arguments: between(-32, 32)(*arguments) / 16, constant=0.9
    )


def weight_only(g):
    rows = [g.size(g.choice((WIDE, (1, 1, 2)))), *(g.size() for _ in range(g.randint(0, 1)))]
    x = g.input((*rows, g.choice((*WIDE, 300, 520))))
    if g.chance(0.75):
        return _product(g, x)
    halves = g.operand((x.shape[-1], g.choice(WIDE)), np.float16, constant=0.9)
    return g.op("MatMul", x, g.op("Cast", halves, to=TensorProto.FLOAT))


def _product(g, x):
    depth, columns = x.shape[-1], g.choice(WIDE)
    if x.rank == 2 and g.chance(0.4):
        return g.op("Gemm", x, _weights(g, (columns, depth), 0), _bias(g, columns), transB=1)
    y = g.op("MatMul", x, _weights(g, (depth, columns), 1))
    return g.op("Add", y, _bias(g, columns)) if g.chance(0.5) else y


def _convolution(g, x):
    channels, side = x.shape[1], g.choice((1, 2, 3))
    group = g.choice((1, 1, channels, 2 - channels % 2))
    filters = group * (g.choice((1, 1, 2)) if group > 2 else g.choice(_CHANNELS))
    return g.op(
        "Conv",
        x,
        _weights(g, (filters, channels // group, side, side), 0),
        _bias(g, filters) if g.chance(0.7) else None,
        group=group,
        pads=[g.randint(side // 2, side - 1) for _ in range(4)]
        if g.chance(0.7)
        else [side // 2] * 4,
        strides=[g.randint(1, 2), g.randint(1, 2)],
    )


def _relu(g, x):
    return g.op("Relu", x)


def _residual(g, x):
    other = _round_trip(g, g.input(g.repeating(x.shape)))
    return g.op(g.choice(("Add", "Sub")), *g.sample((x, other), 2))


def _pool(g, x):
    return g.op("MaxPool", x, kernel_shape=[2, 3], pads=[1, 1, 0, 1], ceil_mode=0)


def _concat(g, x):
    joined = g.op("Concat", x, _round_trip(g, _relu(g, x)), axis=g.randrange(x.rank))
    return _round_trip(g, joined)

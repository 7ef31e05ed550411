"""Convolutions of every kind, and what lies between them."""

import math

from tests.differential.motifs import steps
from tests.differential.sketch import normal

_SIDES = (5, 7, 8, 9, 13, 16)


def convolutions(g, most=2):
    channels, sides = g.choice((1, 3, 4, 8, 16, 17, 32, 40)), g.choice((1, 1, 2, 2, 2, 2, 2, 3))
    lengths = (1, 2, *_SIDES[: 2 if sides == 3 else None])
    x = g.input((g.size((1, 1, 2)), channels, *(g.size(lengths) for _ in range(sides))))
    for _ in range(g.randint(1, most)):
        channels = x.shape[1]
        group = g.choice((1, channels, channels, math.gcd(channels, 4)))
        filters = group * g.choice((1, 1, 1, 2) if group == channels > 1 else (1, 3, 8, 17))
        if g.chance(0.15):
            group, filters = channels // math.gcd(channels, g.choice((2, 4, 8))), channels
        kernel = [g.choice((1, 2, 3, 3, 5, 9)) for _ in range(sides)]
        dilations = [g.choice((1, 1, 1, 2)) for _ in kernel]
        pads = [
            g.choice((0, 1, k * d // 2, k * d // 2)) for k, d in zip(kernel, dilations, strict=True)
        ]
        after = [max(p + g.choice((0, 0, -1, 1)), 0) for p in pads]
        for axis, size in enumerate(x.shape[2:]):
            reach = (kernel[axis] - 1) * dilations[axis] + 1
            after[axis] = max(
                after[axis], reach - pads[axis] - (size if isinstance(size, int) else 1)
            )
        strides = [g.choice((1, 1, 2, 3)) for _ in kernel]
        x = _layer(
            g, x, filters, kernel, group, pads=pads + after, strides=strides, dilations=dilations
        )
    return x


def wide_convolution(g):
    """Enough channels and pixels for Winograd's way."""
    channels, filters = (g.choice((32, 33, 48, 64, 70, 128)) for _ in range(2))
    x = g.input(
        (g.size((1, 1, 2, 3)), channels, g.size((3, *_SIDES, 30)), g.size((3, *_SIDES, 30)))
    )
    pads = g.choice(([1] * 4, [0] * 4, [g.randint(0, 3) for _ in range(4)]))
    x = g.op("Relu", x) if g.chance(0.3) else x
    if g.chance(0.5):
        return _layer(g, x, filters, (3, 3), 1, pads=pads)
    kernel = g.choice(((1, 3), (5, 1), (1, 7), (11, 1), (1, 4), (3, 3), (5, 5), (3, 5)))
    dilations = [g.choice((1, 1, 2, 3)) for _ in kernel]
    pads = [taps // 2 * gap for taps, gap in zip(kernel, dilations, strict=True)] * 2
    return _layer(g, x, filters, kernel, 1, pads=pads, dilations=dilations)


def inverted_residual(g):
    narrow, wide = g.choice((8, 24)), g.choice((48, 72, 128))
    x = g.input((g.size((1, 2)), narrow, g.size((7, *_SIDES)), g.size((7, 70, *_SIDES))))
    side, stride = g.choice((3, 3, 5)), g.choice((1, 1, 2))
    y = _layer(g, x, wide, (1, 1), 1)
    window = {"pads": [side // 2] * 4, "strides": [stride] * 2}
    return _layer(g, _layer(g, y, wide, (side, side), wide, **window), narrow, (1, 1), 1)


def group_norm(g):
    groups, each = g.choice((1, 2, 8)), g.choice((1, 3, 4))
    sides = [g.size((2, 5, 17)) for _ in range(g.randint(1, 3))]
    x = _layer(g, g.input((g.size((1, 2)), 16, *sides)), groups * each, [1] * len(sides), 1)
    if x.shape[1] != groups * each or x.rank < 3 or x.shape[0] == 0:
        return x
    rows = g.op("Reshape", x, g.integers([0, groups, -1])) if each > 1 or g.chance(0.5) else x
    scale, bias = (g.operand([groups], constant=0.8) for _ in range(2))
    normalized = g.op("InstanceNormalization", rows, scale, bias, epsilon=0.1)
    return steps.pointwise(g, g.op("Reshape", normalized, g.op("Shape", x)))


def _layer(g, x, filters, kernel, group, **attributes):
    shape = (filters, x.shape[1] // group, *kernel)
    weights = g.operand(
        shape, fill=lambda *a: normal(*a) / math.sqrt(math.prod(shape[1:])), constant=0.9
    )
    bias = g.operand([filters], constant=0.9) if g.chance(0.7) else None
    if g.chance(0.15):  # Padding in a node of its own, which may be with other than zeros.
        margins = [g.randint(0, 2) * (axis % x.rank > 1) for axis in range(2 * x.rank)]
        x = g.op("Pad", x, g.integers(margins), g.constant(g.choice((0.0, 0.0, 0.5))))
    x = g.op("Conv", x, weights, bias, group=group, **attributes)
    for _ in range(g.randint(0, 2)):
        x = g.choice((steps.pointwise, steps.clip, _batch_norm, _pool))(g, x)
    return x


def _batch_norm(g, x):
    scale, bias, mean = (g.operand([x.shape[1]], constant=0.95) for _ in range(3))
    variance = g.constant([g.uniform(0.5, 2) for _ in range(x.shape[1])])
    return g.op("BatchNormalization", x, scale, bias, mean, variance)


def _pool(g, x):
    sides = x.rank - 2
    attributes = {"kernel_shape": [3] * sides, "pads": [1] * 2 * sides}
    return g.op(
        g.choice(("MaxPool", "AveragePool")), x, strides=[g.randint(1, 2)] * sides, **attributes
    )

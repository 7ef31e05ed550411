"""Operators that pad, resample or pick, which the layout passes must move transposes across."""

import numpy as np

from tests.differential.motifs import images, steps
from tests.differential.sketch import between


def decoder(g):
    """A convolution, and then what brings an image back to its size."""
    x = images.convolutions(g, most=1)
    for _ in range(g.randint(1, 2)):
        x = g.choice((_pad, _resize, _normalise, _transposed_convolution))(g, x)
    return x


def indexing(g):
    x = g.input(steps.any_shape(g))
    for _ in range(g.randint(1, 3)):
        step = g.choice((_pad, _tile, _cumulative_sum, _triangle, _pick, steps.transpose))
        x = step(g, steps.pointwise(g, x) if g.chance(0.3) else x)
    return x


def _pad(g, x):
    axes = g.sample(range(x.rank), g.randint(1, min(x.rank, 2)))
    mode = g.choice(("constant", "constant", "edge", "reflect", "wrap"))
    pads = g.integers([g.randint(0, 2) for _ in 2 * axes])
    return g.op("Pad", x, pads, g.constant(g.choice((0, 1.5))), g.integers(axes), mode=mode)


def _resize(g, x):
    scales = g.constant([1, 1, *(g.choice((1, 2, 2, 3, 0.5)) for _ in x.shape[2:])])
    return g.op(
        "Resize",
        x,
        None,
        scales,
        mode=g.choice(("nearest", "linear")),
        coordinate_transformation_mode=g.choice(("half_pixel", "asymmetric")),
    )


def _normalise(g, x):
    scale, bias = (g.operand([x.shape[1]], constant=0.9) for _ in range(2))
    return g.op("InstanceNormalization", x, scale, bias, epsilon=0.01)


def _transposed_convolution(g, x):
    kernel = [g.randint(1, 4) for _ in x.shape[2:]]
    weights = g.operand((x.shape[1], g.choice((1, 3, 8, 17)), *kernel), constant=0.9)
    pads = [g.randint(0, (size - 1) // 2) for size in 2 * kernel]
    return g.op("ConvTranspose", x, weights, strides=[g.randint(1, 3) for _ in kernel], pads=pads)


def _tile(g, x):
    repeated = g.randrange(x.rank)
    return g.op("Tile", x, g.integers([1 + (axis == repeated) for axis in range(x.rank)]))


def _cumulative_sum(g, x):
    axis = g.integers(g.randrange(x.rank))
    return g.op("CumSum", x, axis, exclusive=g.randint(0, 1), reverse=g.randint(0, 1))


def _triangle(g, x):
    if x.rank < 2:
        return steps.unary(g, x)
    return g.op("Trilu", x, g.integers(g.randint(-2, 2)), upper=g.randint(0, 1))


def _pick(g, x):
    axis = g.randrange(x.rank)
    shape = [1 if size is None or g.chance(0.2) else size for size in x.shape]
    shape[axis] = g.size()
    size = x.shape[axis] if isinstance(x.shape[axis], int) else 1
    indices = g.operand(shape, g.choice((np.int64, np.int32)), between(-size, max(size - 1, 0)))
    return g.op("GatherElements", x, indices, axis=axis)

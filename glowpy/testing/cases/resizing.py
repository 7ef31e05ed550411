import numpy as np
from scipy import ndimage

from glowpy.testing.harness import REAL, STORAGE, Case


def positions(shape, scale):
    """Those of the result, on each axis."""
    return [np.arange(n) for n in np.floor(np.float32(shape) * np.float32(scale)).astype(int)]


def nearest(shape, scale, **row):
    def oracle(x):
        for axis, new in enumerate(positions(shape, scale)):
            old = np.floor(np.float32(new) / np.float32(scale[axis])).astype(int)
            x = x.take(old, axis, mode="clip")
        return x

    return Case("ResizeNearest", {"src": shape}, oracle, {"scale": scale}, same_scale=True, **row)


def bilinear(shape, scale, **row):
    def oracle(x):
        old = [new / factor for new, factor in zip(positions(shape, scale), scale, strict=True)]
        return ndimage.map_coordinates(x, np.meshgrid(*old, indexing="ij"), order=1, mode="nearest")

    return Case("ResizeBilinear", {"src": shape}, oracle, {"scale": scale}, same_scale=True, **row)


CASES = [
    nearest((2, 5, 4, 3), (1, 1.5, 0.5, 2), kinds=STORAGE),
    # In float64 these sizes would be one less, and some positions would read their neighbours.
    nearest((10, 30), (0.7, 1.1), label="rounding-of-float32"),
    nearest((7,), (2.5,), label="rank-1"),
    nearest((2, 1, 2, 1, 3, 2), (1, 2, 1, 1, 0.7, 3), label="rank-6"),
    nearest((3, 4), (0.25, 2), label="empty"),
    bilinear((2, 4, 5, 3), (1, 2, 1.5, 1), kinds=REAL),
    bilinear((1, 10, 7, 2), (1, 0.7, 0.3, 1), label="shrinking"),
    bilinear((1, 1, 1, 2), (1, 3, 2, 1), label="one-pixel"),
    bilinear((1, 2, 2, 2), (1, 0.25, 2, 1), label="empty"),
]

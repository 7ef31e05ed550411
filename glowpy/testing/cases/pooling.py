from functools import partial, wraps

import numpy as np

from glowpy.testing.derivatives import gradients
from glowpy.testing.harness import FLOATS, REAL, Case, Draw
from glowpy.testing.sliding import channels_first, patches

UNEVEN = {"kernels": [3, 2], "strides": [2, 1], "pads": [1, 0, 2, 1]}
UNEVEN_3D = {"kernels": [2, 3, 2], "strides": [1, 2, 3], "pads": [1, 0, 2, 1, 0, 3]}
IMAGES, VOLUMES = (2, 5, 6, 3), (2, 3, 4, 3, 2)

PLANAR = {
    "": (IMAGES, UNEVEN),
    "NCHW": (channels_first(IMAGES), UNEVEN | {"layout": "NCHW"}),
    "defaults": ((1, 4, 4, 19), {"kernels": [2, 3]}),
    "only-padding": ((1, 2, 3, 2), {"kernels": [2, 1], "pads": [3, 2, 2, 1]}),
    "no-images": ((0, 5, 6, 3), UNEVEN),
    "no-pixels": ((1, 0, 6, 3), UNEVEN),
}
VOLUMETRIC = {
    "NTHWC": (VOLUMES, UNEVEN_3D | {"layout": "NTHWC"}),
    "NCTHW": (channels_first(VOLUMES), UNEVEN_3D | {"layout": "NCTHW"}),
}
AWKWARD = {
    "ties": np.random.default_rng(0).integers(-2, 1, IMAGES),
    "NaN": np.random.default_rng(0).choice([np.nan, -np.inf, 1], IMAGES, p=[0.2, 0.7, 0.1]),
}


def in_any_layout(pool):
    @wraps(pool)
    def oracle(*arrays, layout="NHWC", **members):
        axis = layout.index("C")
        moved = (np.moveaxis(array, axis, -1) for array in arrays)
        return np.moveaxis(pool(*moved, **members), -1, axis)

    return oracle


def flat_positions(x):
    return np.arange(x.size).reshape(x.shape)


@in_any_layout
def winners(x, positions, **window):
    """Sorting puts NaN last, and padding first. A window of padding gives -1."""
    values, places = patches(x, **window), patches(positions, fill=-1, **window)
    order = np.lexsort((places, values, places >= 0))
    return np.take_along_axis(places, order, -1)[..., -1]


def max_pool(x, **members):
    return np.append(x, np.zeros(1, x.dtype))[winners(x, flat_positions(x), **members)]


def max_pool_with_argmax(x, **members):
    return max_pool(x, **members), np.maximum(winners(x, flat_positions(x), **members), 0)


@in_any_layout
def avg_pool(x, count_include_pads=True, **window):
    counts = patches(np.ones_like(x), fill=count_include_pads, **window).sum(-1)
    return patches(x, **window).sum(-1) / np.maximum(counts, 1)


def adaptive_avg_pool(x, sizes):
    def averaging(count, size):
        """On a grid that both divide, a part overlaps an element if they share a cell."""
        overlaps = np.eye(count).repeat(size, 1) @ np.eye(size).repeat(count, 0) > 0
        return overlaps / overlaps.sum(1, keepdims=True)

    return np.einsum("ih,jw,nhwc->nijc", *map(averaging, sizes, x.shape[1:3]), x)


def max_pools(label, src, members, kinds):
    inputs, shared = {"src": src}, {"same_scale": True, "label": label}
    yield Case("MaxPool", inputs, partial(max_pool, **members), members, kinds, **shared)
    oracle = partial(max_pool_with_argmax, **members)
    yield Case("MaxPoolWithArgmax", inputs, oracle, members, kinds, {"argmax": "int64"}, **shared)


def max_pool_grad(label, shape, members, kinds):
    """The elements are 1 apart and the step is smaller, so no winner changes."""
    x = np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape) - 90.0
    dest, argmax = max_pool_with_argmax(x, **members)

    def oracle(dest, src, argmax, dest_grad):
        return gradients(partial(max_pool, **members), dest_grad, src, step=0.25)

    inputs = {"dest": Draw(values=dest), "src": Draw(values=x), "argmax": argmax}
    inputs["dest_grad"] = dest.shape
    return Case("MaxPoolWithArgmaxGrad", inputs, oracle, members, kinds, label=label)


def avg_pools(label, shape, members, is_thorough):
    forward = partial(avg_pool, **members)
    kinds = REAL if is_thorough else ("float32",)
    yield Case("AvgPool", {"src": shape}, forward, members, kinds, label=label)
    pooled = forward(np.zeros(shape)).shape
    yield Case(
        "AvgPoolGrad",
        {"dest": pooled, "src": shape, "dest_grad": pooled},
        lambda dest, src, dest_grad: gradients(forward, dest_grad, src, step=1.0),
        members,
        FLOATS if is_thorough else kinds,
        label=label,
    )


def adaptive_pools(label, shape, sizes):
    forward, pooled = partial(adaptive_avg_pool, sizes=sizes), (shape[0], *sizes, shape[3])
    kinds = ("float32",) if label else REAL
    yield Case("AdaptiveAvgPool", {"src": shape}, forward, kinds=kinds, label=label)
    yield Case(
        "AdaptiveAvgPoolGrad",
        {"dest": pooled, "dest_grad": pooled},
        lambda dest, dest_grad: gradients(forward, dest_grad, np.zeros(shape), step=1.0),
        kinds=kinds if label else FLOATS,
        label=label,
    )


def all_rows():
    for label, (shape, members) in PLANAR.items():
        is_thorough = label in ("", "NCHW")
        kinds = (*REAL, "int64", "uint8") if is_thorough else ("float32", "int8q")
        yield from max_pools(label, shape, members, kinds)
        yield max_pool_grad(label, shape, members, FLOATS if is_thorough else ("float32",))
    for label, values in AWKWARD.items():
        yield from max_pools(label, Draw(values=values), UNEVEN, FLOATS[:2])
    for label, (shape, members) in (PLANAR | VOLUMETRIC).items():
        yield from avg_pools(label, shape, members, is_thorough=label in ("", "NCTHW"))
        inside = members | {"count_include_pads": False}
        yield from avg_pools(f"{label}-inside".lstrip("-"), shape, inside, is_thorough=False)
    yield from adaptive_pools("", (2, 7, 5, 3), (3, 4))
    yield from adaptive_pools("global", (2, 4, 3, 2), (1, 1))
    yield from adaptive_pools("same-size", (1, 3, 2, 2), (3, 2))
    yield from adaptive_pools("no-images", (0, 4, 3, 2), (2, 2))


CASES = list(all_rows())

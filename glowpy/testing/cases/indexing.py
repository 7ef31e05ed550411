from functools import partial

import numpy as np

from glowpy import ir
from glowpy.testing.harness import INDICES, STORAGE, Case, Draw, Tensor

ANY_KIND = {"kinds": STORAGE}
moving = partial(Case, same_scale=True)


def picks(shape, sizes, kind="int64"):
    """Indices that count from either end."""
    return np.random.default_rng(0).integers(np.negative(sizes), sizes, shape, kind)


def gather(shape, indices, axis, **row):
    inputs, oracle = {"data": shape, "indices": indices}, partial(np.take, axis=axis)
    return moving("Gather", inputs, oracle, {"batch_dims": axis}, **row)


def gather_nd(shape, indices, batch_dims=0, **row):
    def oracle(data, indices):
        batches = np.indices(indices.shape[:-1])[:batch_dims]
        return data[(*batches, *np.moveaxis(indices, -1, 0))]

    inputs = {"data": shape, "indices": indices}
    return moving("GatherND", inputs, oracle, {"batch_dims": batch_dims}, **row)


def gather_elements(shape, indices, dim, **row):
    def oracle(data, indices):
        kept = [slice(None if axis == dim else size) for axis, size in enumerate(indices.shape)]
        return np.take_along_axis(data[tuple(kept)], indices, dim)

    return moving(
        "GatherElements", {"data": shape, "indices": indices}, oracle, {"dim": dim}, **row
    )


def gather_ranges(ranges, capacity, **row):
    def oracle(data, ranges):
        taken = [x for start, length in ranges.reshape(-1, 2) for x in data[start:][:length]]
        return np.array(taken + [0] * (capacity - len(taken))), ranges[..., 1].sum(axis=1)

    inputs, lengths = {"data": (9,), "ranges": ranges}, {"lengths": ranges.dtype}
    return moving("GatherRanges", inputs, oracle, result_kinds=lengths, **row)


def scatter(shape, indices, cumulative=False, **row):
    def oracle(data, indices, slices):
        data = data.copy()
        if cumulative:
            np.add.at(data, tuple(indices.T), slices)
        else:
            data[tuple(indices.T)] = slices
        return data

    count, depth = indices.shape
    inputs = {"data": shape, "indices": indices, "slices": (count, *shape[depth:])}
    return moving("ScatterData", inputs, oracle, {"cumulative": cumulative}, **row)


def scatter_elements(shape, indices, dim, reduction, ufunc=None, **row):
    def oracle(data, indices, updates):
        data, places = data.copy(), list(np.indices(indices.shape))
        places[dim] = indices
        if ufunc is None:
            data[tuple(places)] = updates
        else:
            ufunc.at(data, tuple(places), updates)
        return data

    inputs = {"data": shape, "indices": indices, "updates": indices.shape}
    members = {"dim": dim, "reduction": reduction}
    return Case("ScatterElements", inputs, oracle, members, **{"label": reduction, **row})


def codes(values, scale, offset):
    data = np.array(values, np.int8)
    return Tensor(ir.TensorType("int8q", data.shape, scale, offset), data)


RANGES = np.array([[[1, 3], [0, 2]], [[9, 0], [4, 0]], [[7, 2], [2, 1]]])
REPEATING = np.array([[0, 1], [2, -1], [-3, 1], [1, 0], [0, -3]])

CASES = [
    gather((3, 5, 4), picks((2, 3), 5), 1, **ANY_KIND),
    gather((5, 2), picks((7,), 5, "int32"), 0, label="int32"),
    gather((2, 5), np.array(-1), 1, label="scalar"),
    gather((5, 2), picks((0,), 5), 0, label="empty"),
    gather_nd((3, 4, 5), picks((2, 6, 2), (3, 4)), **ANY_KIND),
    gather_nd((2, 3, 4, 5), picks((2, 6, 2), (3, 4), "int32"), 1, label="batched"),
    gather_nd((2, 3, 4), picks((2, 3, 1), 4), 2, label="one-per-batch"),
    gather_nd((3, 4), np.array([2, -3]), label="scalar"),
    gather_nd((3, 4), picks((0, 1), 3), label="empty"),
    gather_elements((3, 4, 5), picks((3, 7, 5), 4), 1, **ANY_KIND),
    gather_elements((3, 4, 5), picks((2, 3, 2), 5, "int32"), 2, label="smaller"),
    gather_elements((3, 4), picks((0, 4), 3), 0, label="empty"),
    gather_ranges(RANGES, 11, **ANY_KIND),
    gather_ranges(RANGES.astype(np.int32), 8, label="full"),
    gather_ranges(RANGES[:, :0], 3, label="no-runs"),
    scatter((3, 4, 5), REPEATING, **ANY_KIND),
    scatter((3, 4), REPEATING.astype(np.int32), label="elements"),
    scatter((3, 4), REPEATING[:0, :1], label="empty"),
    scatter(
        (3, 4, 5),
        REPEATING,
        cumulative=True,
        kinds=("float32", "float16", *INDICES, "complex128"),
        label="cumulative",
    ),
    *(
        scatter_elements((3, 4, 5), picks((2, 6, 5), 4), 1, reduction, ufunc, kinds=kinds)
        for reduction, ufunc, kinds in [
            ("NONE", None, ("float32", "float16", "int64", "bool", "complex64")),
            ("ADD", np.add, ("float32", "int64", "bool", "complex64")),
            ("MUL", np.multiply, ("float32", "int64", "bool")),
            ("MIN", np.minimum, ("float32", "int64", "bool")),
            ("MAX", np.maximum, ("float32", "int64", "bool")),
        ]
    ),
    scatter_elements((3, 4), picks((0, 4), 3, "int32"), 0, "ADD", np.add, label="empty"),
    # The first place saturates at 127 before it falls by 50 steps. The second gains 0.4 of a step
    # twice, and loses it each time. The third gains 2.8 steps.
    Case(
        "ScatterData",
        {
            "data": codes([100, 10, -20, 7], 1.0, 5),
            "indices": Draw(kind="int64", values=[[0], [1], [0], [1], [2]]),
            "slices": codes([125, 1, -125, 1, 7], 0.4, 0),
        },
        lambda *_: codes([77, 10, -17, 7], 1.0, 5),
        {"cumulative": True},
        ("int8q",),
        label="rounded-after-each",
    ),
]

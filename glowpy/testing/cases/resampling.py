"""The rows of the resampling instructions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glowpy.testing.cases.regions import IMAGES, NEGATIVE_MAP, UPRIGHT
from glowpy.testing.harness import FLOATS, Case, Draw

NAN, INF = np.nan, np.inf
TAPS = np.array([[0, 1], [4, -2], [2, 2]])


def gather_case(label, data, axis, indices=TAPS, kinds=("float32",)):
    def oracle(data, indices, weights):
        terms = np.moveaxis(data, axis, -1)[..., indices] * weights
        return np.moveaxis(terms.sum(axis=-1), -1, axis)

    inputs = {"data": data, "indices": indices, "weights": indices.shape}
    return Case("WeightedGather", inputs, oracle, {"axis": axis}, kinds, label=label)


def max_case(label, src, kinds=("float32",), **members):
    m = {"stride": 1, "pads": [0, 0], "dilation": 1} | members

    def oracle(src):
        places = np.moveaxis(np.arange(src.size).reshape(src.shape), m["axis"], -1)
        padded = np.pad(places, [*[(0, 0)] * (src.ndim - 1), m["pads"]], constant_values=-1)
        dense = sliding_window_view(padded, (m["kernel"] - 1) * m["dilation"] + 1, axis=-1)
        windows = np.moveaxis(dense[..., :: m["stride"], :: m["dilation"]], -2, m["axis"])
        best, argmax = np.zeros(windows.shape[:-1], src.dtype), np.zeros(windows.shape[:-1], int)
        for index in np.ndindex(best.shape):
            if (inside := windows[index][windows[index] >= 0]).size:
                argmax[index] = inside[np.argmax(src.flat[inside])]
                best[index] = src.flat[argmax[index]]
        return best, argmax

    return Case(
        "SlidingMax", {"src": src}, oracle, members, kinds, {"argmax": "int64"}, label=label
    )


def taps_of_bins(start, side, bins, size, ratio):
    """On one axis, the pixels that the samples of each bin read, and their weights."""
    samples = ratio or int(np.ceil(side / bins))
    at = start + np.linspace(0, side, 2 * bins * samples + 1)[1::2].reshape(bins, samples, 1)
    low, fraction = np.divmod(np.clip(at, 0, size - 1), 1)
    pixels = np.minimum(low + np.array([0, 1]), size - 1)
    weights = np.concatenate([1 - fraction, fraction], -1) * ((at >= -1) & (at <= size))
    return pixels.astype(int).reshape(bins, -1), weights.reshape(bins, -1)


def align_case(label, features=(2, 7, 9, 3), kinds=("float32",), **changes):
    m = {"sampling_ratio": 0, "spatial_scale": 1, "aligned": False} | changes

    def align(image, box):
        starts, ends = box.reshape(2, 2)[:, ::-1] * m["spatial_scale"] - m["aligned"] / 2
        sides = ends - starts if m["aligned"] else np.maximum(ends - starts, 1)
        axes = zip(starts, sides, (2, 3), image.shape, strict=False)
        (ys, down), (xs, across) = (taps_of_bins(*axis, m["sampling_ratio"]) for axis in axes)
        terms = np.einsum("yi,xj,yixjc->yxcij", down, across, image[ys][:, :, xs])
        return terms.max(axis=(3, 4)) if terms.size else np.zeros(terms.shape[:3])

    def oracle(features, boxes, images):
        return np.stack(list(map(align, features[images], boxes)))

    inputs = {"feature_map": features, "boxes": Draw(values=UPRIGHT), "batch_indices": IMAGES}
    members = m | {"output_height": 2, "output_width": 3}
    return Case("ROIAlignLargestTerm", inputs, oracle, members, kinds, label=label)


def box_maxima(src, boxes):
    positions, results = np.arange(src.size).reshape(src.shape), []
    for image, top, left, bottom, right in boxes.clip(0):
        values, places = (
            x[image, top:bottom, left:right].reshape(-1, src.shape[-1]) for x in (src, positions)
        )
        chosen = (values.argmax(0), np.arange(src.shape[-1])) if len(values) else None
        results.append(
            [x[chosen] if chosen else np.zeros(x.shape[1], x.dtype) for x in (values, places)]
        )
    return tuple(map(np.stack, zip(*results, strict=True)))


ARGMAX = {"argmax": "int64"}
PIXEL_BOXES = np.array(
    [[0, 0, 0, 4, 5], [1, 1, 2, 3, 3], [1, -2, 3, 2, 9], [0, 3, 1, 2, 4], [1, 5, 0, 7, 2]]
)
CASES = [
    Case("BoxMax", {"src": (2, 4, 5, 19), "boxes": PIXEL_BOXES}, box_maxima, {}, FLOATS, ARGMAX),
    Case(
        "BoxMax",
        {
            "src": Draw(values=[[[[1, -INF, 0], [1, -INF, NAN], [0, -INF, NAN]]]]),
            "boxes": PIXEL_BOXES[:1],
        },
        box_maxima,
        result_kinds=ARGMAX,
        label="ties-and-nan",
    ),
    gather_case("", (2, 5, 3), 1, kinds=(*FLOATS, "int32")),
    gather_case("last-axis", (2, 5), 1, TAPS.astype(np.int32)),
    gather_case("no-taps", (5, 2), 0, TAPS[:, :0]),
    gather_case("empty", (0, 5), 1),
    Case(
        "WeightedGather",
        {
            "data": Draw(values=[NAN, 2, INF]),
            "indices": np.array([[0, 1, 2, 99]]),
            "weights": Draw(values=[[0, 3, 0, 0]]),
        },
        lambda *_: np.array([6.0]),
        {"axis": 0},
        label="zero-weights",
    ),
    max_case(
        "", (2, 9, 3), (*FLOATS, "uint8"), axis=1, kernel=3, stride=2, pads=[3, 2], dilation=2
    ),
    max_case("ties-and-nan", Draw(values=[1, 1, NAN, NAN, 2, -INF, -INF]), axis=0, kernel=2),
    max_case("only-padding", Draw((2, 3), high=-1), axis=0, kernel=2, pads=[2, 3]),
    max_case("empty", (0, 4), axis=1, kernel=2),
    align_case("", kinds=FLOATS),
    align_case("aligned", aligned=True, spatial_scale=0.5),
    align_case("negative", NEGATIVE_MAP, sampling_ratio=2),
]

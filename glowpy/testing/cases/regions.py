"""The rows of the detection instructions that resample, refine and collect regions."""

import numpy as np
from scipy import ndimage

from glowpy.testing.harness import FLOATS, Case, Draw

NAN, INF = np.nan, np.inf


def align_box(image, box, m):
    """Positions are complex numbers, x + iy, so that a rotation is a product."""
    first, second = (complex(*pair) * m["spatial_scale"] for pair in (box[:2], box[2:4]))
    size = second if m["rotated"] else second - first
    if m["aligned"]:
        first -= 0.5 + 0.5j
    else:
        size = complex(max(size.real, 1), max(size.imag, 1))
    bins = m["output_height"], m["output_width"]
    axes = []
    for side, count in zip((size.imag, size.real), bins, strict=True):
        samples = m["sampling_ratio"] or int(np.ceil(side / count))
        if samples == 0:
            return np.zeros((*bins, image.shape[2]))
        axes.append(np.linspace(0, side, 2 * count * samples + 1)[1::2].reshape(count, samples))
    grid = 1j * axes[0][:, None, :, None] + axes[1][:, None, :]
    if m["rotated"]:
        grid = (grid - size / 2) * np.exp(-1j * np.radians(box[4]))
    y, x = (first + grid).imag, (first + grid).real
    inside = (y >= -1) & (y <= image.shape[0]) & (x >= -1) & (x <= image.shape[1])
    planes = [
        ndimage.map_coordinates(plane, [y, x], order=1, mode="nearest") * inside
        for plane in np.moveaxis(image, 2, 0)
    ]
    return {"AVG": np.mean, "MAX": np.max}[m["mode"]](np.stack(planes, -1), axis=(2, 3))


def align_case(label, boxes, images=None, kinds=("float32",), features=(2, 7, 9, 3), **changes):
    members = {
        "mode": "AVG",
        "output_height": 2,
        "output_width": 3,
        "sampling_ratio": 0,
        "spatial_scale": 1,
        "aligned": False,
        "rotated": False,
    } | changes
    length = 5 if members["rotated"] else 4
    has_column = np.shape(boxes)[1] > length

    def oracle(features, boxes, images=None):
        images = boxes[:, 0].astype(int) if has_column else images
        pairs = zip(features[images], boxes[:, -length:], strict=True)
        aligned = [align_box(image, box, members) for image, box in pairs]
        return np.reshape(aligned, (-1, 2, 3, features.shape[3]))

    inputs = {"feature_map": features, "boxes": Draw(values=boxes)}
    inputs |= {} if images is None else {"batch_indices": images}
    free = ("batch_indices",) if has_column else ()
    return Case("ROIAlign", inputs, oracle, members, kinds, free_shapes=free, label=label)


def in_images(boxes, images):
    return np.column_stack([images, boxes])


IMAGES = np.array([1, 0, 0, 1, 1, 0])
UPRIGHT = [
    [0.5, 1.25, 7.75, 5.5],
    [-3.1, -2.6, 12.3, 9.7],
    [2.1, 3.1, 2.4, 3.2],
    [4, 4, 4, 4],
    [20, 20, 30, 30],
    [-301.3, -150.7, 97.1, 211.9],
]
ROTATED = [
    [4.2, 3.1, 6.5, 3.3, 30],
    [1.3, 6.2, 11.1, 7.7, -125],
    [4, 3, 0.3, 0.4, 90],
    [4, 3, 0, 2, 10],
    [4.1, 3.2, 5, 4, 0],
    [-40.3, 60.1, 260.9, 300.7, 47],
]
NEGATIVE_MAP = Draw((2, 7, 9, 3), high=-1)
ON_THE_BORDERS = [[0, -2, -2, 4, 2], [0, 4, 4, 10, 8]]

ALIGNMENTS = [
    align_case("upright", UPRIGHT, IMAGES, FLOATS),
    align_case("aligned", UPRIGHT, IMAGES.astype(np.int32), aligned=True, spatial_scale=0.7),
    align_case("fixed-samples", in_images(UPRIGHT, IMAGES), aligned=True, sampling_ratio=3),
    align_case("ignored-indices", in_images(UPRIGHT, IMAGES), np.array([99])),
    align_case("max", UPRIGHT, IMAGES, FLOATS, mode="MAX", sampling_ratio=2),
    align_case("max-negative", UPRIGHT, IMAGES, features=NEGATIVE_MAP, mode="MAX", aligned=True),
    align_case("rotated", in_images(ROTATED, IMAGES), kinds=FLOATS, rotated=True),
    align_case("rotated-by-index", ROTATED, IMAGES, rotated=True, aligned=True, spatial_scale=0.8),
    align_case("rotated-max", ROTATED, IMAGES, rotated=True, mode="MAX"),
    align_case("inverted", [[0, 5, 5, 2, 1]]),
    align_case("borders", ON_THE_BORDERS, sampling_ratio=1),
    align_case("one-pixel", [[0, -1, -1, 2, 2]], features=(1, 1, 1, 2)),
    align_case("no-boxes", np.zeros((0, 5))),
]


def transform(rois, deltas, info, m):
    length, e = 5 if m["rotated"] else 4, int(m["legacy_plus_one"])
    images = rois[:, 0].astype(int) if rois.shape[1] > length else np.zeros(len(rois), int)
    boxes, scale = rois[:, None, -length:], info[images, None, 2:]
    limit = np.floor(info[images, None, 1::-1] / scale + 0.5) - e
    steps = deltas.reshape(len(rois), deltas.shape[1] // length, length)
    shift, growth = np.split(steps[..., :4] / m["weights"], 2, -1)
    centre, size = np.split(boxes[..., :4] / scale, 2, -1)
    if not m["rotated"]:
        centre, size = (centre + size + e) / 2, size - centre + e
    centre, size = centre + shift * size, size * np.minimum(np.exp(growth), 62.5)
    angle = boxes[..., 4:] + np.degrees(steps[..., 4:])
    if m["rotated"]:
        low, high = m["angle_bound_lo"], m["angle_bound_hi"]
        angle += m["angle_bound_on"] * (high - low) * (1 * (angle < low) - (angle > high))
        near, far = (np.clip(centre + sign * (size - e) / 2, 0, limit) for sign in (-1, 1))
        is_upright = np.abs(angle) <= m["clip_angle_thresh"]
        pairs = np.where(is_upright, [(near + far) / 2, far - near + e], [centre, size])
    else:
        pairs = np.clip([centre - size / 2, centre + size / 2 - e], 0, limit)
    out = np.concatenate([*(pairs * scale if m["apply_scale"] else pairs), angle], -1)
    return out.reshape(deltas.shape), np.bincount(images, minlength=len(info))


def transform_case(label, rois, deltas, info, kinds=("float32",), **changes):
    members = {
        "weights": [10, 8, 5, 4],
        "apply_scale": True,
        "rotated": False,
        "angle_bound_on": True,
        "angle_bound_lo": -90,
        "angle_bound_hi": 90,
        "clip_angle_thresh": 1,
        "legacy_plus_one": False,
    } | changes
    inputs = {"rois": Draw(values=rois), "deltas": deltas, "im_info": Draw(values=info)}
    return Case(
        "BBoxTransform", inputs, lambda *x: transform(*x, members), members, kinds, label=label
    )


INFO = [[40, 61, 1.5], [33, 25, 0.75], [10, 10, 1]]
ROIS = [[1, 2, 3, 14, 20], [0, 30, 10, 58, 39], [1, 0, 0, 24, 32], [0, 5, 5, 5, 5]]
TILTED = [[i % 2, 20, 18, 30, 26, angle] for i, angle in enumerate([0, 20, 85, -85, 170, -300])]
JUST_PAST_BOUNDS = [[10, 10, 4, 4, angle] for angle in (90.5, -90.5, 90, -90)]
EXTREME_DELTAS = Draw(values=[[0, 0, 99, INF], [NAN, 0, 0, 0], [0, -INF, 0, 0], [1e30, 0, NAN, 0]])
SMALL = Draw((6, 10), low=-0.5, high=0.5)

TRANSFORMS = [
    transform_case("unsorted", ROIS, (4, 12), INFO, FLOATS),
    transform_case("legacy", ROIS, (4, 8), INFO, legacy_plus_one=True, apply_scale=False),
    transform_case("one-image", np.array(ROIS)[:, 1:], (4, 4), INFO[:1]),
    transform_case("extreme", [[0, 500, 500, 502, 503]] * 4, EXTREME_DELTAS, [[1000, 1000, 1]]),
    transform_case("rotated", TILTED, SMALL, INFO, FLOATS, rotated=True, clip_angle_thresh=35),
    transform_case(
        "rotated-legacy",
        TILTED,
        SMALL,
        INFO,
        rotated=True,
        legacy_plus_one=True,
        angle_bound_lo=-45,
        angle_bound_hi=315,
        clip_angle_thresh=60,
    ),
    transform_case("unbounded-angle", TILTED, SMALL, INFO, rotated=True, angle_bound_on=False),
    transform_case(
        "fractional-angle", JUST_PAST_BOUNDS, Draw(values=np.zeros((4, 5))), INFO[:1], rotated=True
    ),
    transform_case("many", np.tile(ROIS, (1100, 1)), (4400, 4), INFO),
    transform_case("no-boxes", np.zeros((0, 5)), (0, 8), INFO),
]


def collect_case(label, scores, top, kinds=("float32",)):
    def oracle(boxes, scores):
        ranked = np.concatenate(boxes)[np.argsort(-np.concatenate(scores), kind="stable")]
        return np.pad(ranked, [(0, top), (0, 0)])[:top]

    inputs = {
        "boxes": [(len(level), 5) for level in scores],
        "scores": [Draw(values=level) for level in scores],
    }
    members = {"rpn_max_level": 1 + len(scores), "rpn_min_level": 2, "rpn_post_nms_top_n": top}
    return Case("CollectRpnProposals", inputs, oracle, members, kinds, label=label)


COLLECTIONS = [
    collect_case("levels", np.split(np.sin(np.arange(90)), [50, 50, 77]), 40, FLOATS),
    collect_case("ties", [[1, 2, 1, 0.0], [2, -0.0, 1, 2, 0.0]], 8),
    collect_case("nan", [[NAN, 1, -INF], [NAN, INF, NAN, 0]], 6),
    collect_case("too-few", [[1, 3, 2]], 5, FLOATS),
    collect_case("no-boxes", [[], []], 2),
    collect_case("none-wanted", [[1, 2]], 0),
]

CASES = [*ALIGNMENTS, *TRANSFORMS, *COLLECTIONS]

import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row, floats, ints

X = noise(2, 3, 5, 10)
NOTHING, MIXED = Fixed(floats()), Fixed(floats(1, 1, 2.5, 0.75))
REGION = floats(0.3, -0.25, 0.9, 1.125)
PLACEMENTS = ("half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")


def resize(*inputs, placement="half_pixel", **attributes):
    return Row("Resize", *inputs, coordinate_transformation_mode=placement, **attributes)


def to_size(x, *sizes, roi=None, **attributes):
    return resize(x, roi, None, ints(*sizes), axes=[2, 3], **attributes)


ROWS = [
    Row("Upsample", X, opset=7, scales=[1.0, 1.0, 2.0, 1.5]),
    Row("Upsample", X, Fixed(floats(1, 1, 2, 3)), opset=9, mode="linear"),
    *(Row("Resize", X, MIXED, opset=10, mode=mode) for mode in ("nearest", "linear")),
    resize(X, NOTHING, MIXED, opset=11, placement="tf_half_pixel_for_nn"),
    resize(X, NOTHING, NOTHING, ints(2, 3, 8, 4), opset=11, mode="linear"),
    # Every other new row lies halfway between two old ones.
    *(
        resize(X, None, Fixed(floats(1, 1, 4, 0.5)), placement="asymmetric", nearest_mode=rounding)
        for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    ),
    # In float32 this scale is a little less than 0.7.
    resize(X, None, floats(1, 1, 1, 0.7)),
    # These products fall just short of 31 and 224.
    resize(noise(1, 7), None, Fixed(floats(1, 31 / 7))),
    resize(noise(1, 1, 201, 2), None, Fixed(floats(1, 1, 224 / 201, 1))),
    Row("Resize", noise(1, 1, 23, 22), floats(1, 1, 7 / 23, 13 / 22), opset=10, mode="linear"),
    # Rounding decides these ties.
    *(
        to_size(noise(1, 1, 14, 14), 32, 19, placement=placement, nearest_mode=rounding)
        for placement in ("half_pixel", "half_pixel_symmetric", "asymmetric")
        for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor")
    ),
    # A blend of integers is truncated.
    *(
        to_size(noise(1, 2, 7, 9, dtype=dtype), 11, 13, mode="linear")
        for dtype in (np.uint8, np.int8)
    ),
    Row(
        "Upsample",
        noise(1, 1, 4, 5, dtype=np.uint8),
        opset=7,
        scales=[1.0, 1.0, 3.0, 1.5],
        mode="linear",
    ),
    resize(noise(2, 3, dtype=np.int32), None, None, ints(4, 2)),
    *(resize(X, None, MIXED, mode="linear", placement=placement) for placement in PLACEMENTS),
    *(to_size(X, 1, 7, mode="linear", placement=placement) for placement in PLACEMENTS[1:3]),
    resize(noise(1, 2, 3, 4, 5), None, None, ints(1, 2, 5, 3, 7), mode="linear"),
    resize(X[:0], None, MIXED, mode="linear"),
    resize(X, None, MIXED, mode="cubic"),
    resize(X, None, MIXED, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    to_size(X, 7, 3, mode="linear", antialias=1),
    to_size(X, 3, 4, mode="cubic", antialias=1, exclude_outside=1),
    *(to_size(X, 4, 4, keep_aspect_ratio_policy=p) for p in ("not_larger", "not_smaller")),
    *(
        to_size(X, 1, 7, roi=REGION, placement="tf_crop_and_resize", mode=mode, **fill)
        for mode, fill in (("linear", {"extrapolation_value": 9.0}), ("nearest", {}))
    ),
    resize(X, REGION, Fixed(floats(2, 0.5)), axes=[2, 3], placement="tf_crop_and_resize"),
    # The filter overshoots, and ONNX Runtime has no cubic for integers.
    resize(
        np.array([0, 0, 255, 255], np.uint8),
        *(None, None, ints(7)),
        mode="cubic",
        placement="align_corners",
        oracle=lambda x: np.array([0, 0, 0, 128, 255, 255, 255], np.uint8),
    ),
]

REFUSED = [
    (to_size(X[..., :0], 4, 0, keep_aspect_ratio_policy="not_larger"), "no aspect ratio"),
    (resize(X), "scales or sizes must have 4 entries"),
    (resize(X, None, MIXED, ints(2, 3, 4, 5)), "not both"),
    (resize(X, None, MIXED, axes=[2, 3]), "needs 2 positive numbers"),
    (resize(X, None, Fixed(floats(1, 1, np.nan, 1))), "needs 4 positive numbers"),
    (resize(X, None, MIXED, mode="area"), "unknown mode"),
    (resize(X, None, MIXED, placement="tf_crop_and_resize"), "needs the input roi"),
    (to_size(X, -1, 4), "must not be negative"),
    (to_size(X[:, :, :0], 2, 4), "an empty axis cannot be enlarged"),
    (Row("Resize", X, MIXED, opset=10, mode="cubic"), "unknown mode"),
]

import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row, ints

IMAGES = noise(2, 3, 7, 9)
BOXES = np.float32([[0, 0, 0, 16, 12], [1, 3, 5, 9, 5], [1, -7, 9, 30, 40], [0, 8, 8, 2, 2]])

ROWS = [
    Row("AffineGrid", noise(1, 2, 3), np.array([1, 1, 2, 3])),
    Row("AffineGrid", noise(2, 2, 3), ints(2, 5, 4, 1), align_corners=1),
    Row("AffineGrid", noise(2, 3, 4), ints(2, 1, 2, 3, 4)),
    Row("MaxRoiPool", IMAGES, BOXES, pooled_shape=[2, 3], spatial_scale=0.5),
    Row("MaxRoiPool", IMAGES, BOXES, pooled_shape=[4, 1]),
]

REFUSED = [
    (Row("AffineGrid", noise(1, 2, 3), ints(1, 1, 2, 3, 4)), "shape must be .1, 3, 4."),
    (Row("MaxRoiPool", IMAGES, BOXES[:, 1:], pooled_shape=[2, 2]), "two corners for each region"),
]

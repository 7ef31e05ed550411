import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row, ints

X = noise(2, 3, 5, 6)
LARGE = (noise(3, 8) * 300).astype(np.float16)


def standardized(x):
    wide = x.astype(np.float64)
    return ((wide - wide.mean(1, keepdims=True)) / wide.std(1, keepdims=True)).astype(x.dtype)


ROWS = [
    Row("Affine", X, opset=7, alpha=0.5, beta=-2.0),
    Row("Scale", X, opset=8, scale=1.5),
    Row("ScaledTanh", X, opset=8, alpha=1.5, beta=0.25),
    Row("ParametricSoftplus", X * 40, opset=9, alpha=0.5, beta=3.0),
    Row("ThresholdedRelu", X, opset=8, alpha=0.25),
    Row("ImageScaler", X, opset=7, scale=0.25, bias=[1.0, -2.0, 0.5]),
    Row("Crop", X, opset=7, border=[1, 2, 3, 0]),
    Row("Crop", X, opset=7, border=[2, 1, 0, 0], scale=[2, 3]),
    Row("DynamicSlice", X, ints(1, -4), ints(3, 100), ints(1, 3), opset=9),
    Row("DynamicSlice", X, np.array([1, 0]), np.array([2, -1]), opset=9),
    Row("MeanVarianceNormalization", X, opset=8),
    Row("MeanVarianceNormalization", X, opset=8, across_channels=1),
    Row("MeanVarianceNormalization", X, opset=7, normalize_variance=0),
    Row("MeanVarianceNormalization", X, opset=9),
    Row("MeanVarianceNormalization", X, axes=[1, -1]),
    Row("MeanVarianceNormalization", LARGE, axes=[1], oracle=standardized),
]
REFUSED = [
    (Row("Affine", noise(3, dtype=np.int32), opset=7, alpha=0.5), "expected floats"),
    (Row("ImageScaler", X, opset=7, bias=[1.0, 2.0]), "an entry per channel"),
    (Row("ImageScaler", X[0], opset=7), "rank 4"),
    (Row("Crop", X, opset=7, border=[1, 1]), "border needs 4 entries"),
    (Row("Crop", X, opset=7, border=[4, 0, 4, 0]), "wider than the image"),
    (Row("Crop", X, opset=7, border=[1, 1, 0, 0], scale=[5, 2]), "past the image"),
]

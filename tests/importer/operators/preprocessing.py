import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row, ints

X = noise(4, 3)
WHOLE = noise(4, 3, dtype=np.int64)
GAPS = np.where(X > 0.3, np.nan, X)


def ml(op_type, *inputs, **attributes):
    return Row(f"ai.onnx.ml.{op_type}", *inputs, opset=1, **attributes)


ROWS = [
    ml("ArrayFeatureExtractor", noise(2, 3, 4), ints(3, 0)),
    ml("ArrayFeatureExtractor", noise(5), np.array([[1], [4]])),
    ml("Binarizer", X, threshold=0.2),
    ml("FeatureVectorizer", X, noise(4, 2), inputdimensions=[2, 3]),
    ml("Imputer", GAPS, imputed_value_floats=[1.0, 2.0, 3.0], replaced_value_float=np.nan),
    ml("Imputer", WHOLE, imputed_value_int64s=[70], replaced_value_int64=int(WHOLE[0, 0])),
    *(ml("Normalizer", np.vstack([X, 0 * X]), norm=norm) for norm in ("MAX", "L1", "L2")),
    ml("Normalizer", WHOLE[0], norm="L2"),
    ml("Scaler", X, offset=[1.0, 2.0, 3.0], scale=[0.5, -1.0, 2.0]),
    ml("Scaler", WHOLE, offset=[0.5], scale=[3.0]),
]
REFUSED = [
    (ml("Scaler", X, offset=[1.0, 2.0]), "2 offsets"),
    (ml("Imputer", WHOLE, imputed_value_floats=[1.0]), "not of the type of its input"),
    (ml("FeatureVectorizer", X, inputdimensions=[1, 2]), "a width for each"),
]

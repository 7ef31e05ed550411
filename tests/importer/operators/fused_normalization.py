import numpy as np

from tests.importer.models import noise
from tests.importer.operators.fused import fused
from tests.importer.operators.quantization import codes
from tests.importer.rows import Fixed, Row, scalar

X, SKIP = noise(2, 3, 8), noise(2, 3, 8, seed=1)
GAMMA, BETA, BIAS = noise(3, 8)
IDS = np.abs(noise(2, 3, dtype=np.int32))
WORDS, PLACES, SEGMENTS = Fixed(noise(10, 8)), Fixed(noise(12, 8)), Fixed(noise(2, 8))
MASK = np.array([[1, 1, 0], [1, 0, 1]], np.int32)


def halves(*arrays):
    return [x.astype(np.float16) for x in arrays]


def embedding(*inputs, **keywords):
    return fused("EmbedLayerNormalization", IDS, *inputs, **keywords)


def quantized_embedding(segment_ids, mask):
    shapes = (10, 8), (12, 8), segment_ids is not None and (2, 8), (8,), (8,)
    tables = [Fixed(codes(*shape, seed=n)) if shape else None for n, shape in enumerate(shapes)]
    scales = [table and scalar(0.01 + n / 300) for n, table in enumerate(tables)]
    zeros = [table and scalar(120 + n, np.uint8) for n, table in enumerate(tables)]
    inputs = IDS, segment_ids, *tables, mask, *scales, *zeros
    return fused("QEmbedLayerNormalization", *inputs, outputs=2)


ROWS = [
    quantized_embedding(IDS % 2, MASK),
    quantized_embedding(None, None),
    Row("LayerNormalization", X, GAMMA, BETA, opset=11),
    Row("SimplifiedLayerNormalization", X, Fixed(GAMMA)),
    Row("SimplifiedLayerNormalization", X, noise(3, 8), axis=1, epsilon=0.1, outputs=2),
    # The squares do not fit in float16.
    Row("SimplifiedLayerNormalization", *halves(1000 * X, GAMMA)),
    fused("SkipLayerNormalization", X, SKIP, Fixed(GAMMA), Fixed(BETA), Fixed(BIAS)),
    fused("SkipLayerNormalization", X, SKIP[0], GAMMA, epsilon=0.1),
    fused("SkipLayerNormalization", X, SKIP[:1], GAMMA, BETA, BIAS, outputs=4),
    fused("SkipLayerNormalization", *halves(X, SKIP, GAMMA, BETA)),
    fused("SkipSimplifiedLayerNormalization", X[0], SKIP[0], GAMMA, epsilon=0.1),
    fused("SkipSimplifiedLayerNormalization", X, SKIP, GAMMA, BIAS, outputs=4),
    embedding(IDS % 2, WORDS, PLACES, SEGMENTS, GAMMA, BETA, MASK, outputs=3),
    embedding(None, WORDS, PLACES, None, GAMMA, BETA, None, IDS[:1], epsilon=0.1, outputs=2),
]

REFUSED = [
    (Row("SimplifiedLayerNormalization", X, GAMMA, axis=3), "the axis 3 is out of range"),
    (fused("SkipLayerNormalization", X[0], SKIP, GAMMA), "cannot broadcast"),
    (embedding(IDS, WORDS, PLACES, None, GAMMA, BETA), "must be given together"),
    (embedding(None, WORDS, PLACES), "needs the inputs"),
]

import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row

HEADS, FLAT = noise(2, 3, 5, 8), noise(2, 5, 24)
IDS = np.abs(noise(2, 5, dtype=np.int64))
MICROSOFT = "com.microsoft.RotaryEmbedding"


def caches(*shape, dtype=np.float32):
    return [function(3 * noise(*shape)).astype(dtype) for function in (np.cos, np.sin)]


def standard(*inputs, **attributes):
    return Row("RotaryEmbedding", *inputs, opset=23, **attributes)


def microsoft(*inputs, **attributes):
    return Row(MICROSOFT, *inputs, opset=1, **attributes)


def multimodal(x, pairs, **attributes):
    ids = np.abs(noise(3, 2, 5, dtype=np.int64))
    return Row("com.microsoft.MRotaryEmbedding", x, ids, *caches(10, pairs), opset=1, **attributes)


ROWS = [
    microsoft(FLAT, IDS, *caches(10, 4), num_heads=3, rotary_embedding_dim=4),
    multimodal(HEADS, 4, mrope_section=[1, 2, 1], scale=0.5),
    multimodal(FLAT, 12, mrope_section=[7, 3, 2], mrope_layout=1, interleaved=1, num_heads=1),
    multimodal(FLAT, 3, mrope_section=[1, 0, 2], num_heads=3, rotary_embedding_dim=6),
    standard(HEADS, *caches(10, 4), IDS),
    standard(HEADS.astype(np.float16), *caches(10, 4, dtype=np.float16), IDS, interleaved=1),
    standard(FLAT, *caches(2, 5, 4), num_heads=3),
    standard(FLAT, *caches(10, 2), IDS, num_heads=3, rotary_embedding_dim=4, interleaved=1),
    microsoft(HEADS, IDS, *map(Fixed, caches(10, 4))),
    microsoft(FLAT, np.array([4]), *caches(10, 4), interleaved=1),
    microsoft(FLAT, IDS, *caches(10, 3), num_heads=3, rotary_embedding_dim=6),
]

REFUSED = [
    (multimodal(HEADS, 4, mrope_section=[1, 1, 1]), "an angle for each that mrope_section counts"),
    (multimodal(HEADS, 4, mrope_section=[2**62, 1, 1]), "an angle for each"),
    (standard(FLAT, *caches(10, 4), IDS), "into 0 heads"),
    (standard(HEADS, *caches(10, 3), IDS), "one angle for each pair of 8 channels"),
    (standard(HEADS, *caches(10, 5), IDS, rotary_embedding_dim=10), "too many for 8 channels"),
    (standard(HEADS, *caches(10, 4)), "must have rank 3"),
    (microsoft(FLAT, IDS, *caches(10, 2), rotary_embedding_dim=4), "needs num_heads"),
    (microsoft(FLAT, IDS, *caches(10, 4), is_packed_batching=1), "not supported"),
]

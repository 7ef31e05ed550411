import numpy as np

from tests.importer.models import noise
from tests.importer.operators.rotary import caches
from tests.importer.rows import Row, scalar

SIZE = 16


def step(
    queries, past, ends, *more, keys=None, total=None, packed=False, dtype=np.float32, **attributes
):
    """Some new tokens after a cache of `past` rows, which leave the entries `ends` long."""
    batch = len(ends)
    parts = [noise(batch, queries, heads * SIZE, seed=i) for i, heads in enumerate((4, 2, 2))]
    parts[1:] = (part[:, :keys] for part in parts[1:])
    parts = [np.concatenate(parts, axis=2), None, None] if packed else parts
    cache = [None, None] if past is None else noise(2, batch, 2, past, SIZE)
    return Row(
        "com.microsoft.GroupQueryAttention",
        *(x if x is None else x.astype(dtype) for x in (*parts, *cache)),
        np.array(ends, np.int32) - 1,
        np.array(max(ends), np.int32) if total is None else scalar(total, np.int32),
        *more,
        **{"opset": 1, "outputs": 3, "num_heads": 4, "kv_num_heads": 2, **attributes},
    )


ANGLES = caches(12, SIZE // 2)

ROWS = [
    step(3, None, [3, 3]),
    step(4, 0, [4, 2], *ANGLES, do_rotary=1),
    step(1, 5, [6, 3], *ANGLES, packed=True, do_rotary=1, rotary_interleaved=1),
    step(3, 4, [7], local_window_size=2, softcap=1.5, scale=0.5),
    step(1, 5, [6, 4], dtype=np.float16),
    step(3, 0, [3, 2], causal=0),
    step(1, 5, [6, 6], *ANGLES, np.array([[9], [2]]), do_rotary=1),
    step(3, 0, [3, 3], *ANGLES, np.array([[4, 1, 7], [2, 0, 5]]), do_rotary=1),
    step(2, 3, [5], *ANGLES, np.array([[9, 2]]), do_rotary=1),
    step(2, 3, [5], None, None, None, noise(1, 1, 2, 5), noise(4)),
    step(1, 3, [4, 2], smooth_softmax=1),
    # Buffers with room left.
    step(3, 8, [3, 2], *ANGLES, do_rotary=1),
    step(1, 8, [5, 3], None, None, None, noise(2, 4, 1, 5)),
    # Layers that read another layer's cache.
    step(4, 4, [4], keys=0),
    step(4, 4, [4, 2], *ANGLES, keys=0, do_rotary=1),
    step(1, 5, [5, 3], *ANGLES, keys=0, do_rotary=1),
    step(2, 6, [6], keys=0, local_window_size=3),
    step(1, 8, [5], keys=0),
]

REFUSED = [
    (step(3, 3, [5], total=5, keys=2), "as long as the query, or empty"),
    (step(1, 3, [4], total=4, keys=0), "does not fit 3 past and 0 new tokens"),
    (step(1, 3, [5], total=5), "does not fit 3 past and 1 new tokens"),
    (step(1, 3, [4], total=4, do_rotary=1), "needs the inputs cos_cache and sin_cache"),
    (step(1, 3, [4], total=4, local_window_size=2, causal=0), "positive in causal attention"),
    (step(1, 3, [4], total=4, packed=True, num_heads=3), "cannot split .* into 7 heads"),
    (step(1, 3, [4], total=4, k_quant_type="PER_TENSOR"), "a quantized cache is not supported"),
    (step(1, 3, [4], total=4, sliding_window_cache=1), "sliding_window_cache is not supported"),
]

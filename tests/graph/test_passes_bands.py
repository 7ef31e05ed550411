"""Causal and sliding-window masks as exporters spell them, and near misses.

ONNX Runtime is the oracle. One sequence is padded on the left, so its first queries see no key.
"""

import numpy as np
import pytest

from glowpy.ir.generated import Attention
from glowpy.types import dims
from tests.importer.models import check, noise, parse

QUERIES, KEYS = 20, 110
LOWEST = np.finfo(np.float32).min
TRIANGLE = np.tri(128, dtype=bool)
CONSTANTS = {
    **{name: np.int64(n) for name, n in {"zero": 0, "one": 1, "two": 2, "nine": 9}.items()},
    **{name: np.float32(x) for name, x in {"nil": 0, "low": LOWEST, "never": -np.inf}.items()},
    "first": [0],
    "second": [1],
    "middle": [1, 2],
    "triangle": TRIANGLE,
    "dented": TRIANGLE ^ (np.arange(128) == 3),
}
PRELUDE = """
    k = Concat<axis=2>(cache, q)  kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt)
    rows = Shape<start=2, end=3>(q)  columns = Shape<start=2, end=3>(k)
    cached = Sub(columns, rows)  past = Squeeze(cached)  total = Squeeze(columns)
    size = Concat<axis=0>(rows, columns)
    places = Range(past, total, one)  i = Unsqueeze(places, second)  j = Range(zero, total, one)
    lifted = Unsqueeze(mask, middle)  token = Cast<to=9>(lifted)  causal = LessOrEqual(j, i)
"""
PADDED = "seen = And(visible, token)  bias = Where(seen, nil, low)  x = Add(s, bias)"
SLICED = """starts = Concat<axis=0>(cached, first)  ends = Concat<axis=0>(columns, columns)
    visible = Slice({}, starts, ends)  kept = Where(visible, s, low)
    bias = Where(token, nil, low)  x = Add(kept, bias)"""
DISTANCE = "apart = Sub(i, j)  far = Abs(apart)"
FUTURE = "full = Expand(low, size)  future = Trilu(full, one)"
# Each with its band: whether it is causal, the window and the diagonal.
SPELLINGS = {
    "compared": (f"visible = Identity(causal)  {PADDED}", (True, 0, 90)),
    "sliding": (
        f"old = Sub(i, nine)  new = Greater(j, old)  visible = And(new, causal)  {PADDED}",
        (True, 9, 90),
    ),
    "only recent": (f"visible = Less(i, j)  {PADDED}", (False, 1, 91)),
    "both sides": (f"{DISTANCE}  visible = LessOrEqual(far, nine)  {PADDED}", (True, 19, 99)),
    "not far": (
        f"{DISTANCE}  out = GreaterOrEqual(far, nine)  visible = Not(out)  {PADDED}",
        (True, 17, 98),
    ),
    "only far": (f"{DISTANCE}  visible = Greater(far, nine)  {PADDED}", None),
    "fed positions": (f"visible = Less(j, fed)  {PADDED}", (True, 0, -1)),
    "triangle": (f"{FUTURE}  x = Add(s, future)", (True, 0, 0)),
    "sliced": (SLICED.format("triangle"), (True, 0, 90)),
    "triangle times comparison": (
        f"""{FUTURE}  later = Greater(j, i)  factor = Cast<to=1>(later)  c = Mul(future, factor)
        real = Cast<to=1>(lifted)  sum = Add(c, real)  is_pad = Equal(sum, nil)
        bias = Where(is_pad, low, c)  x = Add(s, bias)""",
        (True, 0, 90),
    ),
    "after a cache, plus padding": (
        """square = Concat<axis=0>(rows, rows)  full = Expand(low, square)  new = Trilu(full, one)
        left = Concat<axis=0>(rows, cached)  old = Expand(nil, left)  c = Concat<axis=1>(old, new)
        pad = Not(token)  inverted = Cast<to=1>(pad)  is_pad = Cast<to=9>(inverted)
        padding = Where(is_pad, low, inverted)  bias = Add(padding, c)  x = Add(s, bias)""",
        (True, 0, 90),
    ),
    "dented": (SLICED.format("dented"), None),
    "twice as steep": (f"far = Mul(j, two)  visible = Less(far, i)  {PADDED}", None),
    "either": ("seen = Or(causal, token)  x = Where(seen, s, never)", None),
    "a rounded sum": (
        """c = Where(causal, nil, low)  real = Cast<to=1>(lifted)
        bias = Add(real, c)  x = Add(s, bias)""",
        None,
    ),
}
STATIC = ("compared", "sliding", "sliced", "fed positions", "dented")


@pytest.mark.parametrize(
    ("name", "is_static"), [*((name, False) for name in SPELLINGS), *((n, True) for n in STATIC)]
)
def test_spelling(name, is_static):
    spelling, band = SPELLINGS[name]
    m, n = (QUERIES, KEYS - QUERIES) if is_static else "mn"
    total = KEYS if is_static else "total"
    model = parse(
        f"""(float[2,1,{m},4] q, float[2,1,{n},4] cache, int64[2,{total}] mask, int64[{m},1] fed)
            => (float[2,1,{m},4] y) {{ {PRELUDE} {spelling}  w = Softmax(x)  y = MatMul(w, k) }}""",
        **CONSTANTS,
    )
    feeds = {
        "q": noise(2, 1, QUERIES, 4),
        "cache": noise(2, 1, KEYS - QUERIES, 4),
        "mask": (np.arange(KEYS) >= [[0], [100]]).astype(np.int64),
        "fed": np.array([[-(2**63)], [2**63 - 1], *noise(QUERIES - 2, 1, dtype=np.int64) * 9]),
    }
    (op,) = (op for op in check(model, feeds).ir if isinstance(op, Attention))
    is_square = any(1 not in mask.type.shape[-2:] for mask in op.masks)
    assert is_square == (band is None)
    diagonal = dims.evaluate(op.diagonal, {"m": QUERIES, "n": KEYS - QUERIES})
    assert (op.causal, op.window, diagonal) == (band or (False, 0, 0))

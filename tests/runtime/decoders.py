"""Tiny seeded decoders in the exporters' spellings, and a loop that feeds their caches by hand."""

import numpy as np
import onnx
import onnx.parser

from tests.importer.models import noise, parse

HEADS, SIZE, TOKENS, POSITIONS = 2, 8, 11, 600
CACHE = f"float[batch, {HEADS}, past, {SIZE}]"
PRESENT = f"float[batch, {HEADS}, total, {SIZE}]"
PAIRS = {"present.key": "past.key", "present.value": "past.value"}

_PROJECTIONS = """
    x = Gather(table, ids)
    q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
"""
_HEADS = "".join(
    f"{x}4 = Reshape({x}, split)  {x}h = Transpose<perm=[0, 2, 1, 3]>({x}4)\n" for x in "qkv"
)


def _attention(tag, key, value):
    return f"""
        kt{tag} = Transpose<perm=[0, 1, 3, 2]>({key})
        s{tag} = MatMul(qh, kt{tag})  w{tag} = Softmax<axis=-1>(s{tag})
        y{tag} = MatMul(w{tag}, {value})
    """


def _weights(seed):
    width = HEADS * SIZE
    matrices = {f"w{x}": noise(width, width, seed=seed + n) / 4 for n, x in enumerate("qkv")}
    return {"table": noise(TOKENS, width), "split": [0, 0, HEADS, SIZE], **matrices}


def concatenating(seed=0):
    """As PyTorch exports one. Its last node fails beyond `POSITIONS`, with the cache written."""
    return parse(
        f"""(int64[batch, new] ids, {CACHE} "past.key", {CACHE} "past.value")
            => (float[] y, {PRESENT} "present.key", {PRESENT} "present.value", float[] late) {{
            {_PROJECTIONS} {_HEADS}
            "present.key" = Concat<axis=-2>("past.key", kh)
            "present.value" = Concat<axis=2>("past.value", vh)
            {_attention("", '"present.key"', '"present.value"')}
            length = Shape<start=2, end=3>("present.key")
            total = ReduceSum<keepdims=0>(y)
            nothing = Mul(total, zero)  offset = Cast<to=7>(nothing)  place = Add(length, offset)
            late = Gather(limited, place)
        }}""",
        **_weights(seed),
        zero=np.float32(0),
        limited=noise(POSITIONS + 1),
    )


def merged():
    """As optimum merges two. Only the first call makes the cross-attention's cache."""
    cross = f"float[batch, {HEADS}, frames, {SIZE}]"
    outputs = "float[] y{0}, float[] key{0}, float[] value{0}, float[] cross{0}"
    return parse(
        f"""(int64[batch, new] ids, {cross} encoded, bool[1] use_cache_branch,
             {CACHE} "past.key", {CACHE} "past.value", {cross} "past.cross")
            => (float[] y, {PRESENT} "present.key", {PRESENT} "present.value",
                {cross} "present.cross") {{
            y, "present.key", "present.value", "present.cross" = If(use_cache_branch) <
                then_branch = later () => ({outputs.format(1)}) {{
                    {_PROJECTIONS} {_HEADS}
                    key1 = Concat<axis=2>("past.key", kh)  value1 = Concat<axis=2>("past.value", vh)
                    {_attention("a", "key1", "value1")}
                    {_attention("b", '"past.cross"', '"past.cross"')}
                    y1 = Add(ya, yb)
                    cross1 = Constant<value=float[0, {HEADS}, 1, {SIZE}] {{}}>()
                }},
                else_branch = first () => ({outputs.format(2)}) {{
                    {_PROJECTIONS} {_HEADS}
                    key2 = Neg(kh)  value2 = Neg(vh)  cross2 = Tanh(encoded)
                    {_attention("2", "key2", "value2")}
                }}>
        }}""",
        **_weights(0),
    )


def grouped():
    """As onnxruntime-genai builds one, with GroupQueryAttention."""
    model = parse(
        f"""(int64[batch, new] ids, int64[batch, total] mask, {CACHE} "past.key",
             {CACHE} "past.value")
            => (float[batch, new, {HEADS * SIZE}] y, {PRESENT} "present.key",
                {PRESENT} "present.value") {{
            {_PROJECTIONS}
            counts = ReduceSum<keepdims=0>(mask, one)  lasts = Sub(counts, one)
            seqlens = Cast<to=6>(lasts)
            shape = Shape(mask)  length = Gather(shape, scalar)  total = Cast<to=6>(length)
            y, "present.key", "present.value" = com.microsoft.GroupQueryAttention
                <num_heads={HEADS}, kv_num_heads={HEADS}>
                (q, k, v, "past.key", "past.value", seqlens, total)
        }}""",
        **{name: data for name, data in _weights(0).items() if name != "split"},
        one=[1],
        scalar=1,
    )
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def empty_cache(batch):
    return {name: np.zeros((batch, HEADS, 0, SIZE), np.float32) for name in PAIRS.values()}


def tokens(batch, count, seed=0):
    return np.random.default_rng(seed).integers(0, TOKENS, (batch, count))


def by_hand(run, calls, cache, pairs=PAIRS):
    """Yields each call's own outputs, and the cache after it."""
    for feeds in calls:
        outputs = run(feeds | cache)
        made = {input: outputs.pop(output) for output, input in pairs.items()}
        cache = {name: new if new.size else cache[name] for name, new in made.items()}
        yield outputs, cache

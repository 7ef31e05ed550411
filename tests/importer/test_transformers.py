"""What the rows of the transformer operators cannot show: calls in a row, and bad data."""

import numpy as np
import onnx
import pytest

import glowpy
from tests.importer.models import assert_same, check, reference
from tests.importer.operators import attention, fused_normalization, multi_head_attention, rotary
from tests.importer.operators.group_query_attention import ANGLES, step


def decode_grouped(past):
    return step(1, past, [past + 1, past], *ANGLES, do_rotary=1, local_window_size=3)


def decode_in_a_buffer(past):
    return step(1, 12, [past + 1, past], *ANGLES, do_rotary=1)


def decode_standard(past):
    query, key, value = (x[:, :, :1] for x in (attention.Q, attention.K, attention.V))
    cache = (np.resize(x, (2, 2, past, x.shape[3])) for x in attention.PAST)
    return attention.attention(query, key, value, None, *cache, is_causal=1, outputs=3)


def decode_multi_head(past):
    new = (x[:, :1] for x in multi_head_attention.SELF)
    cache = np.resize(multi_head_attention.PAST, (2, 2, 2, past, 4))
    mask = multi_head_attention.flags(2, past + 1) | (np.arange(past + 1) == past)
    return multi_head_attention.multi_head(
        *new, None, mask, None, *cache, unidirectional=1, outputs=3
    )


@pytest.mark.parametrize(
    "decode", [decode_grouped, decode_in_a_buffer, decode_standard, decode_multi_head]
)
def test_a_growing_cache_compiles_nothing_more(decode, compilations):
    model = decode(2).model("symbolic")
    compiled = check(model, decode(2).feeds, decode(3).feeds, backend="interpreter")
    compilations.clear()
    for past in range(4, 11):
        assert_same(compiled.run(decode(past).feeds), reference(model, decode(past).feeds))
    assert not compilations


def test_multi_head_attention_gives_its_masked_scores():
    mask = multi_head_attention.flags(2, 3)
    row = multi_head_attention.multi_head(
        *multi_head_attention.SELF, None, mask, unidirectional=1, outputs=4
    )
    model = row.model("static")
    # ONNX Runtime cannot infer the kind of this output.
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    check(model, row.feeds, backend="interpreter")


@pytest.mark.parametrize("shift", [-20, 20])
@pytest.mark.parametrize(
    ("row", "name"),
    [
        (step(1, 3, [4, 2]), "x5"),
        (rotary.microsoft(rotary.HEADS, rotary.IDS, *rotary.caches(20, 4)), "x1"),
        (fused_normalization.ROWS[-1], "x0"),
    ],
    ids=["seqlens_k", "position_ids", "input_ids"],
)
def test_a_position_out_of_range_is_refused(row, name, shift):
    compiled = glowpy.compile(row.model("static"), "interpreter")
    with pytest.raises(glowpy.GlowError, match="an index is out of range"):
        compiled.run(row.feeds | {name: row.feeds[name] + shift})


def long_standard(length, *more, **attributes):
    x = np.zeros((1, 1, length, 4), np.float32)
    return attention.attention(x, x, x, *more, opset=25, **attributes)


def long_multi_head(length):
    x, mask = np.zeros((1, length, 8), np.float32), np.ones((1, length), np.int32)
    return multi_head_attention.multi_head(x, x, x, None, mask, unidirectional=1)


@pytest.mark.parametrize(
    "row",
    [
        lambda n: long_standard(n, is_causal=1),
        lambda n: long_standard(n, np.ones((1, n), bool), is_causal=1, left_window_size=9),
        lambda n: long_standard(n, None, None, None, np.array([n]), is_causal=1),
        lambda n: step(n, 0, [n, n - 1], local_window_size=9),
        long_multi_head,
    ],
    ids=["causal", "padded window", "lengths", "grouped", "multi-head"],
)
def test_causal_attention_takes_memory_in_proportion_to_its_length(row):
    def arena(length):
        compiled.run(row(length).feeds)
        return compiled.memory_plan.size

    compiled = glowpy.compile(row(64).model("symbolic"))
    assert arena(4096) <= 2.1 * arena(2048) + 1024

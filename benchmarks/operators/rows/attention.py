"""Attention, in each operator's form."""

from benchmarks.operators.case import contrib, fed, i32, normal, op, weights

X, PAST = normal(1, 256, 512), normal(1, 8, 512, 64)
LENGTHS = fed([255], i32), fed(256, i32)

ROWS = {
    "Attention causal": op("Attention", *[normal(1, 8, 1024, 64)] * 3, is_causal=1, opset=23),
    "Attention softcap": op("Attention", PAST, PAST, PAST, softcap=30.0, opset=23),
    "Attention contrib": contrib("Attention", X, weights(512, 1536), weights(1536), num_heads=8),
    "MultiHeadAttention": contrib("MultiHeadAttention", X, X, X, num_heads=8),
    "DecoderMaskedMultiHeadAttention": contrib(
        "DecoderMaskedMultiHeadAttention", normal(1, 1, 512), PAST, PAST, num_heads=8
    ),
    "GroupQueryAttention": contrib(
        "GroupQueryAttention", X, *[normal(1, 256, 128)] * 2, None, None, *LENGTHS,
        num_heads=8, kv_num_heads=2, results=3,
    ),
    "LinearAttention contrib": contrib(
        "LinearAttention", X, X, X, q_num_heads=8, kv_num_heads=8, update_rule="linear", results=2
    ),
    "LinearAttentionGate": contrib(
        "LinearAttentionGate", normal(1, 4096, 32), weights(32), weights(32), normal(1, 4096, 32),
        results=2,
    ),
}  # fmt: skip

"""What the tests of segments, embeddings, sparse features and fused kinds share."""

import struct

import numpy as np

from glowpy import ir
from glowpy.testing.harness import Tensor

# The bits of a code, and how `struct` spells the scale and the offset.
FUSED = {
    "uint8_fused": (8, "<2f"),
    "uint8_fused_fp16": (8, "<2e"),
    "uint4_fused": (4, "<2f"),
    "uint4_fused_fp16": (4, "<2e"),
}


def i32(*values):
    return np.array(values, np.int32)


def i64(*values):
    return np.array(values, np.int64)


def code_bytes(codes, bits):
    number = sum(int(code) << (bits * column) for column, code in enumerate(codes))
    return number.to_bytes(-(-len(codes) * bits // 8), "little")


def fused(kind, codes, scales, offsets):
    bits, floats = FUSED[kind]
    rows = zip(codes, scales, offsets, strict=True)
    data = b"".join(code_bytes(row, bits) + struct.pack(floats, *pair) for row, *pair in rows)
    shape = (len(codes), codes.shape[1] * bits // 8 + struct.calcsize(floats))
    return Tensor(ir.TensorType(kind, shape), np.frombuffer(data, np.uint8).reshape(shape))


def random_fused(kind, rows=7, columns=6):
    """A tensor of a fused kind, and the values that it stands for."""
    random, (bits, floats) = np.random.default_rng(0), FUSED[kind]
    codes = random.integers(2**bits, size=(rows, columns))
    scales, offsets = random.uniform([[0], [-3]], [[0.1], [3]], (2, rows)).astype(floats[-1])
    return fused(kind, codes, scales, offsets), codes * scales[:, None] + offsets[:, None]


def segment_ids(lengths):
    return np.repeat(np.arange(np.size(lengths)), lengths)


def pooled(table, weights, indices, bags):
    """The bag sums, as a product with a matrix that says which positions each bag has."""
    members = np.array([np.isin(np.arange(len(indices)), bag) for bag in bags], float)
    members = members.reshape(len(bags), len(indices)) * weights
    return np.tensordot(members, table.take(indices, axis=0, mode="clip"), 1)

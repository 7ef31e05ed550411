import struct
from itertools import pairwise

import numpy as np

from glowpy.testing.harness import FLOATS, Case, Draw
from glowpy.testing.ragged import FUSED, code_bytes, i32, i64, pooled, random_fused

INDICES = i32(4, 0, 4, 2, 3, 3, 1, 0)
# Offsets, whether the last is an end offset, and the bags that they mean.
BAGS = {
    "open": (i32(0, 3, 3, 4), False, [range(3), (), [3], range(4, 8)]),
    "closed": (i32(0, 3, 3, 6), True, [range(3), (), range(3, 6)]),
    "late": (i32(2, 5), False, [range(2, 5), range(5, 8)]),
    "padded": (i32(0, 2, 5, 0, 0), False, [range(2), range(2, 5), (), (), ()]),
    "resumed": (i32(0, 4, 1, 3), True, [range(4), (), ()]),
    "none": (i32(0), True, []),
}


def embedding(pad_idx, indices, kinds=("float32",)):
    return Case(
        "Embedding",
        {"weights": (5, 3), "indices": indices},
        lambda weights, indices: np.where((indices == pad_idx)[..., None], 0, weights[indices]),
        {"pad_idx": pad_idx},
        kinds,
        label=f"pad{pad_idx}-rank{indices.ndim}",
    )


def bag(name, op, data, kinds, real=None, label=""):
    offsets, has_end_offset, bags = BAGS[name]
    return Case(
        op,
        {"data": data, "weights": INDICES.shape, "indices": INDICES, "offsets": offsets},
        lambda data, weights, *_: pooled(data if real is None else real, weights, INDICES, bags),
        {"has_end_offset": has_end_offset},
        kinds,
        label=name + label,
    )


def fused_bags(kind):
    data, real = random_fused(kind)
    for name, dest in (("closed", "float32"), ("padded", "float16")):
        yield bag(name, "EmbeddingBagByteRowwiseOffsets", data, (dest,), real, f"-{kind}")


def bags_by_table(offsets, tables):
    bags = [range(*bounds) for bounds in pairwise(offsets)]
    examples = len(bags) // tables
    return [bags[table * examples :][:examples] for table in range(tables)]


def unary_bags(weights, table_offsets, offsets, indices):
    tables = np.split(weights[..., 0].T, table_offsets[1:-1])
    pairs = zip(tables, bags_by_table(offsets, len(tables)), strict=True)
    return np.stack([pooled(table, 1, indices, bags).T for table, bags in pairs], axis=-1)


def split_table(format, width, random):
    """The bytes of a table of five rows, and its values."""
    if format < 2:
        real = random.uniform(-4, 4, (5, width)).astype(["<f4", "<f2"][format])
        rows = [row.tobytes() for row in real]
    else:
        bits = [8, 4, 2][format - 2]
        codes = random.integers(2**bits, size=(5, width))
        headers = random.uniform([0, -3], [0.1, 3], (5, 2)).astype(np.float16)
        real = codes * headers[:, :1] + headers[:, 1:]
        rows = [struct.pack("<2e", *headers[r]) + code_bytes(codes[r], bits) for r in range(5)]
    return b"".join(row + b"\xff" * (-len(row) % 16) for row in rows), real.astype(float)


def split_tables():
    """One table of each format and one without columns, some at odd addresses."""
    formats, widths, placements = (0, 1, 2, 3, 4, 0), (5, 8, 13, 7, 9, 0), (3, 1, 3, 2, 3, 3)
    random, dev, uvm = np.random.default_rng(0), bytearray(3), bytearray()
    starts, tables = [], []
    for format, width, placement in zip(formats, widths, placements, strict=True):
        packed, real = split_table(format, width, random)
        home = dev if placement == 3 else uvm
        starts.append(len(home))
        home += packed
        tables.append(real)
    offsets = np.cumsum([1, *[2, 0, 3] * len(tables)], dtype=np.int32)
    return tables, {
        "dev_weights": np.array(dev),
        "uvm_weights": np.array(uvm),
        "weights_placements": i32(*placements),
        "weights_offsets": i64(*starts),
        "weights_tys": np.array(formats, np.uint8),
        "dim_offsets": np.cumsum([0, *widths], dtype=np.int32),
        "indices": random.integers(5, size=offsets[-1] + 1, dtype=np.int32),
        "offsets": offsets,
    }


def split_bags(mode, dest, weight_kind=None):
    tables, inputs = split_tables()
    if weight_kind:
        inputs["indice_weight"] = Draw(inputs["indices"].shape, weight_kind)

    def oracle(*operands):
        indices, offsets, *weights = operands[6:]
        blocks = []
        for table, bags in zip(tables, bags_by_table(offsets, len(tables)), strict=True):
            sizes = [[len(bag) or 1] for bag in bags] if mode == "EP_MEAN" else 1
            blocks.append(pooled(table, weights[0] if weights else 1, indices, bags) / sizes)
        return np.hstack(blocks)

    members = {
        "total_dims": inputs["dim_offsets"][-1],
        "pooling_mode": mode,
        "output_d_type": {"float32": "EST_FLOAT", "float16": "EST_FLOAT16"}[dest],
    }
    op = "IntNBitSplitEmbeddingWeightedBags" if weight_kind else "IntNBitSplitEmbeddingBags"
    return Case(op, inputs, oracle, members, (dest,), label=mode)


CASES = [
    embedding(4, INDICES.reshape(2, 4), FLOATS),
    embedding(-1, i32(1, -1, 4)),
    embedding(-1, np.array(3, np.int32)),
    embedding(0, i32()),
    *(bag(name, "EmbeddingBag", (5, 3), FLOATS if name == "open" else FLOATS[:1]) for name in BAGS),
    *(case for kind in FUSED for case in fused_bags(kind)),
    Case(
        "BatchedUnaryEmbeddingsBags",
        {
            "weights": (4, 8, 1),
            "table_offsets": i32(0, 5, 8),
            "offsets": i32(0, 2, 2, 5, 6, 8, 9),
            "indices": i32(4, 0, 3, 3, 1, 2, 0, 1, 2),
        },
        unary_bags,
        kinds=FLOATS,
    ),
    split_bags("EP_SUM", "float32"),
    split_bags("EP_MEAN", "float16"),
    split_bags("EP_SUM", "float16", weight_kind="float32"),
    split_bags("EP_MEAN", "float32", weight_kind="float16"),
]

"""Copies, gathers and scatters."""

import numpy as np

from benchmarks.operators.case import (
    IMAGE,
    TOKENS,
    Operand,
    constant,
    contrib,
    f16,
    fed,
    i64,
    integers,
    ints,
    normal,
    op,
    u8,
    weights,
)

X, MAPS, PIXELS = normal(*TOKENS), normal(*IMAGE), integers(256, 1, 640, 640, 3, dtype=u8)
PAD_MODES = ("constant", "reflect", "edge", "wrap")
HEADS, ANGLES = normal(1, 12, 512, 64), weights(512, 32)
POSITIONS = fed([range(512)], i64)


def distinct(high: int, count: int) -> Operand:
    """Indices of which none repeats."""
    return Operand(lambda random: random.permutation(high)[:count])


ROWS = {
    "Identity": op("Identity", X),
    "Dropout": op("Dropout", X),
    "Reshape": op("Reshape", X, ints(512, 12, 64)),
    "Flatten": op("Flatten", MAPS),
    "Squeeze": op("Squeeze", X, ints(0)),
    "Unsqueeze": op("Unsqueeze", X, ints(0)),
    "Transpose": op("Transpose", normal(1024, 1024)),
    "Transpose heads": op("Transpose", HEADS, perm=[0, 2, 1, 3]),
    "Transpose to 3 channels": op("Transpose", normal(1, 3, 640, 640), perm=[0, 2, 3, 1]),
    "Transpose uint8": op("Transpose", PIXELS, perm=[0, 3, 1, 2]),
    "Transpose int64": op("Transpose", integers(9, 1024, 1024)),
    "Transpose float16": op("Transpose", normal(1024, 1024, dtype=f16)),
    "Slice reversed": op("Slice", X, ints(-1), ints(-9999), ints(2), ints(-1)),
    "Slice every other": op("Slice", MAPS, ints(0, 0), ints(128, 128), ints(2, 3), ints(2, 2)),
    "Slice 4 of 85": op("Slice", normal(25_200, 85), ints(0), ints(4), ints(1)),
    "Slice RGB to BGR": op("Slice", PIXELS, ints(-1), ints(-9), ints(3), ints(-1)),
    "DynamicSlice": op("DynamicSlice", X, ints(64), ints(512), ints(2), opset=9),
    "Crop": op("Crop", MAPS, border=[4] * 4, opset=9),
    "CenterCropPad": op("CenterCropPad", PIXELS, ints(512, 700), axes=[1, 2]),
    "Split": op("Split", X, axis=2, num_outputs=3, results=3),
    "Split last of 1": op("Split", normal(100_000, 4), axis=1, num_outputs=4, results=4),
    "Concat": op("Concat", MAPS, MAPS, axis=1),
    "Concat last of 1": op("Concat", normal(200_000, 1), normal(200_000, 1), axis=1),
    "Expand": op("Expand", normal(1, 512, 1), ints(*TOKENS)),
    "Expand a short row": op("Expand", normal(1, 3), ints(200_000, 3)),
    "Tile": op("Tile", normal(64, 96), ints(8, 8)),
    "Tile last of 1": op("Tile", normal(200_000, 1), ints(1, 3)),
    "DepthToSpace": op("DepthToSpace", MAPS, blocksize=2, mode="CRD"),
    "SpaceToDepth": op("SpaceToDepth", normal(1, 3, 640, 640), blocksize=2),
    **{f"Pad {m}": op("Pad", MAPS, ints(0, 0, 3, 3, 0, 0, 3, 3), mode=m) for m in PAD_MODES},
    "Pad a signal": op("Pad", normal(1, 480_000), ints(0, 200, 0, 200), mode="reflect"),
    "Pad pixels": op("Pad", PIXELS, ints(0, 8, 8, 0, 0, 8, 8, 0), mode="edge"),
    "Pad last of 3": op("Pad", normal(200_000, 3), ints(0, 0, 0, 1)),
    "Gather rows": op("Gather", weights(8000, 768), integers(8000, 1, 512)),
    "Gather last": op("Gather", normal(512, 2048), integers(2048, 1024), axis=1),
    "Gather scalars": op("Gather", normal(50_000), integers(50_000, 500_000)),
    "Gather one of 4": op("Gather", normal(200_000, 4), constant(2, i64), axis=1),
    "GatherElements": op("GatherElements", normal(512, 2048), integers(2048, 512, 512), axis=1),
    "GatherElements first": op("GatherElements", normal(2048, 256), integers(2048, 1024, 256)),
    "GatherND": op("GatherND", normal(256, 256, 64), integers(256, 10_000, 2)),
    "GatherND scalars": contrib("GatherND", normal(512, 512), integers(512, 100_000, 2)),
    "ScatterND rows": op(
        "ScatterND", normal(4096, 256), distinct(4096, 2048).then(np.vstack), normal(2048, 256)
    ),
    "ScatterND scalars": op(
        "ScatterND", normal(512, 512), integers(512, 100_000, 2), normal(100_000), reduction="max"
    ),
    "ScatterND add": op(
        "ScatterND", normal(4096, 128), integers(4096, 20_000, 1), normal(20_000, 128),
        reduction="add",
    ),
    "ScatterElements add": op(
        "ScatterElements", normal(2000, 64), integers(2000, 10_000, 64), normal(10_000, 64),
        reduction="add",
    ),
    "Scatter": op("Scatter", normal(500_000), distinct(500_000, 50_000), normal(50_000), opset=10),
    "TensorScatter": op("TensorScatter", HEADS, normal(1, 12, 1, 64), fed([100], i64), opset=24),
    "ReverseSequence": op("ReverseSequence", normal(256, 16, 256), integers(256, 16, low=1)),
    "ReverseSequence of tokens": op(
        "ReverseSequence", integers(999, 256, 512), integers(512, 256, low=1),
        batch_axis=0, time_axis=1,
    ),
    "RotaryEmbedding": op("RotaryEmbedding", HEADS, ANGLES, ANGLES, POSITIONS, opset=23),
    "RotaryEmbedding interleaved": contrib(
        "RotaryEmbedding", HEADS, POSITIONS, ANGLES, ANGLES, interleaved=1
    ),
    "MRotaryEmbedding": contrib(
        "MRotaryEmbedding", HEADS, integers(512, 3, 1, 512), ANGLES, ANGLES,
        mrope_section=[8, 12, 12],
    ),
}  # fmt: skip

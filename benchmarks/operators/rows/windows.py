"""Pools and convolutions."""

import numpy as np

from benchmarks.operators.case import (
    IMAGE,
    contrib,
    f16,
    fed,
    i64,
    ints,
    normal,
    op,
    weights,
)

MAPS, VOLUME = normal(*IMAGE), normal(1, 32, 32, 32, 32)
SAME = {"pads": [1] * 4}


def halving(rank: int) -> dict[str, list[int]]:
    return {"kernel_shape": [2] * rank, "strides": [2] * rank}


ROWS = {
    "MaxPool indices": op("MaxPool", MAPS, **halving(2), results=2),
    "MaxPool 1 channel": op("MaxPool", normal(1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4),
    "MaxPool 31x31": op("MaxPool", normal(1, 1, 512, 512), kernel_shape=[31, 31], pads=[15] * 4),
    "MaxPool dilated": op("MaxPool", MAPS, kernel_shape=[3, 3], dilations=[2, 2]),
    "MaxPool over time": op("MaxPool", normal(8, 256, 1024), kernel_shape=[1024]),
    "AveragePool 1D": op("AveragePool", normal(32, 7, 720), kernel_shape=[25], pads=[12, 12]),
    "MaxPool 3D": op("MaxPool", VOLUME, **halving(3)),
    "AveragePool 3D": op("AveragePool", VOLUME, **halving(3)),
    "LpPool": op("LpPool", MAPS, **halving(2)),
    **{name: op(name, MAPS) for name in ("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")},
    "MaxUnpool": op(
        "MaxUnpool", normal(1, 64, 64, 64), fed(4 * np.arange(64**3).reshape(1, 64, 64, 64), i64),
        **halving(2),
    ),
    "LRN": op("LRN", normal(1, 96, 55, 55), size=5),
    "Col2Im": op("Col2Im", normal(1, 32 * 9, 62 * 62), ints(64, 64), ints(3, 3)),
    "Col2Im overlap-add": op(
        "Col2Im", normal(1, 1024, 200), ints(1, 1024 + 199 * 256), ints(1, 1024), strides=[1, 256]
    ),
    "Conv filter of 101 taps": op("Conv", normal(1, 1, 160_000), weights(1, 1, 101), pads=[50, 50]),
    "Conv to 3 channels": op("Conv", MAPS, weights(3, 64, 3, 3), **SAME),
    "Conv groups of 3": op("Conv", normal(1, 96, 56, 56), weights(96, 3, 3, 3), group=32, **SAME),
    "Conv depthwise 7x7": op(
        "Conv", normal(1, 96, 56, 56), weights(96, 1, 7, 7), group=96, pads=[3] * 4
    ),
    "Conv 1D": op("Conv", normal(1, 128, 4000), weights(128, 128, 7), pads=[9, 9], dilations=[3]),
    "Conv 1D of 1024 taps": op("Conv", normal(1, 1, 16_000), weights(513, 1, 1024), strides=[512]),
    "Conv 1D of 2048 taps": op("Conv", normal(1, 1, 16_000), weights(1025, 1, 2048), strides=[512]),
    "Conv 3D": op("Conv", normal(1, 32, 16, 32, 32), weights(32, 32, 3, 3, 3), pads=[1] * 6),
    "Conv 3D depthwise": op(
        "Conv", normal(1, 48, 16, 32, 32), weights(48, 1, 3, 3, 3), group=48, pads=[1] * 6
    ),
    "Conv blur": op("Conv", normal(1, 3, 512, 512), weights(3, 1, 11, 11), group=3),
    "Conv multiplier 2": op("Conv", MAPS, weights(128, 1, 3, 3), group=64, **SAME),
    "float16 Conv": op(
        "Conv", normal(1, 64, 56, 56, dtype=f16), weights(64, 64, 3, 3, dtype=f16), **SAME
    ),
    "FusedConv": contrib(
        "FusedConv", normal(1, 64, 56, 56), weights(64, 64, 3, 3), activation="Relu", **SAME
    ),
    "CausalConvWithState": contrib(
        "CausalConvWithState", normal(1, 768, 512), weights(768, 1, 4), results=2
    ),
    "ConvTranspose 2x2": op(
        "ConvTranspose", normal(1, 128, 64, 64), weights(128, 64, 2, 2), strides=[2, 2]
    ),
    "ConvTranspose 4x4": op(
        "ConvTranspose", normal(1, 128, 32, 32), weights(128, 64, 4, 4), strides=[2, 2], **SAME
    ),
    "ConvTranspose depthwise": op(
        "ConvTranspose", normal(1, 64, 64, 64), weights(64, 1, 4, 4), group=64, strides=[2, 2]
    ),
    "ConvTranspose of a pixel": op("ConvTranspose", normal(16, 100, 1, 1), weights(100, 512, 4, 4)),
    "ConvTranspose inverse STFT": op(
        "ConvTranspose", normal(1, 1026, 200), weights(1026, 1, 1024), strides=[256]
    ),
    "ConvTranspose 3D": op(
        "ConvTranspose", normal(1, 64, 16, 16, 16), weights(64, 32, 2, 2, 2), strides=[2] * 3
    ),
    "DeformConv": op(
        "DeformConv", normal(1, 64, 48, 48), weights(64, 64, 3, 3), normal(1, 18, 48, 48),
        opset=22, **SAME,
    ),
}  # fmt: skip

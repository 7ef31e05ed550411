"""Reductions, scans, normalizations and losses."""

from benchmarks.operators.case import (
    IMAGE,
    TOKENS,
    Case,
    Operand,
    bools,
    constant,
    contrib,
    f16,
    f64,
    i32,
    i64,
    integers,
    ints,
    normal,
    op,
    u8,
    uniform,
    weights,
)

X, GAINS, PER_CHANNEL = normal(*TOKENS), weights(768), weights(64)
VOCABULARY = integers(8000, 1, 512, dtype=i32)


def scan(operator: str, x: Operand, axis: int, **attributes: object) -> Case:
    return op(operator, x, constant(axis, i64), **attributes)


ROWS = {
    "CumSum first": scan("CumSum", normal(512, 2048), 0),
    "CumSum last": scan("CumSum", normal(512, 2048), 1),
    "CumSum int64": scan("CumSum", integers(2, 64, 4096), 1, reverse=1, exclusive=1),
    "CumSum middle": scan("CumSum", normal(1, 100_000, 9), 1),
    "CumProd": scan("CumProd", uniform(512, 2048, low=0.99, high=1.01), 0, opset=26),
    "ReduceSum first": op("ReduceSum", normal(2048, 768), ints(0)),
    "ReduceSum all": op("ReduceSum", normal(*IMAGE)),
    "ReduceSum of 3": op("ReduceSum", normal(200_000, 3), ints(1)),
    "ReduceSum to 3": op("ReduceSum", normal(200_000, 3), ints(0)),
    "ReduceSum apart": op("ReduceSum", normal(16, 64, 32, 32), ints(0, 2, 3)),
    "ReduceSum int64": op("ReduceSum", integers(9, 512, 2048), ints(1)),
    "ReduceSum int32 first": op("ReduceSum", integers(9, 512, 2048, dtype=i32), ints(0)),
    "ReduceMean image": op("ReduceMean", normal(*IMAGE), ints(2, 3)),
    "ReduceMean 7x7": op("ReduceMean", normal(8, 2048, 7, 7), ints(2, 3)),
    "ReduceMax channels": op("ReduceMax", normal(1, 80, 8400), ints(1)),
    "ReduceMax 7x7": op("ReduceMax", normal(8, 2048, 7, 7), ints(2, 3)),
    "ReduceMax int32": op("ReduceMax", integers(999, 512, 2048, dtype=i32), ints(1)),
    "ReduceMax uint8 first": op("ReduceMax", integers(256, 512, 2048, dtype=u8), ints(0)),
    "ReduceMax bool": op("ReduceMax", bools(512, 2048, density=1e-4), ints(1)),
    "ReduceMin of 4": op("ReduceMin", normal(100_000, 4), ints(1)),
    "ReduceProd": op("ReduceProd", uniform(*TOKENS, low=0.9, high=1.1), ints(2)),
    "ReduceLogSum": op("ReduceLogSum", uniform(*TOKENS), ints(2)),
    **{
        name: op(name, X, ints(2))
        for name in ("ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare")
    },
    "Softmax": op("Softmax", normal(12, 256, 256)),
    "Softmax of 2": op("Softmax", normal(200_000, 2)),
    "Softmax of 10": op("Softmax", normal(40_000, 10)),
    "Softmax channels": op("Softmax", normal(1, 21, 128, 128), axis=1),
    "LogSoftmax": op("LogSoftmax", normal(16, 50257)),
    "LayerNormalization": op("LayerNormalization", X, GAINS, GAINS),
    "LayerNormalization of 8": op("LayerNormalization", normal(50_000, 8), weights(8)),
    "RMSNormalization": op("RMSNormalization", X, GAINS, opset=23),
    "SimplifiedLayerNormalization": op("SimplifiedLayerNormalization", X, GAINS),
    "SkipLayerNormalization": contrib("SkipLayerNormalization", X, X, GAINS, GAINS),
    "SkipSimplifiedLayerNormalization": contrib("SkipSimplifiedLayerNormalization", X, X, GAINS),
    "GatedRMSNorm": contrib("GatedRMSNorm", X, weights(128), X),
    "EmbedLayerNormalization": contrib(
        "EmbedLayerNormalization", VOCABULARY, None, weights(8000, 768), weights(512, 768), None,
        GAINS, GAINS, results=2,
    ),
    "GroupNormalization": op(
        "GroupNormalization", normal(*IMAGE), PER_CHANNEL, PER_CHANNEL, num_groups=32
    ),
    "InstanceNormalization": op("InstanceNormalization", normal(*IMAGE), *[PER_CHANNEL] * 2),
    "BatchNormalization": op(
        "BatchNormalization", normal(*IMAGE), *[PER_CHANNEL] * 3, constant([1] * 64)
    ),
    "MeanVarianceNormalization": op("MeanVarianceNormalization", normal(*IMAGE)),
    "LpNormalization": op("LpNormalization", X),
    "NegativeLogLikelihoodLoss": op(
        "NegativeLogLikelihoodLoss", normal(4, 21, 128, 128), integers(21, 4, 128, 128)
    ),
    "SoftmaxCrossEntropyLoss": op("SoftmaxCrossEntropyLoss", normal(512, 1000), integers(999, 512)),
    "float16 Softmax": op("Softmax", X.then(f16)),
    "float16 LayerNormalization": op("LayerNormalization", X.then(f16), GAINS.then(f16)),
    "float64 Softmax": op("Softmax", X.then(f64)),
    "float64 LayerNormalization": op("LayerNormalization", X.then(f64), GAINS.then(f64)),
    "float64 ReduceSum": op("ReduceSum", X.then(f64), ints(2)),
    "float64 ReduceMax first": op("ReduceMax", X.then(f64), ints(1)),
}  # fmt: skip

"""Tensors that are made from a shape or a few numbers."""

from benchmarks.operators.case import TOKENS, contrib, fed, i64, normal, op, uniform

X = normal(*TOKENS)
BOUNDS = fed(0, i64), fed(400_000, i64), fed(1, i64)

ROWS = {
    "Shape": op("Shape", X),
    "Size": op("Size", X),
    "Constant": op("Constant", value_floats=[0.5] * 1000),
    "ConstantOfShape": op("ConstantOfShape", fed(TOKENS, i64)),
    "EyeLike": op("EyeLike", normal(1024, 1024)),
    "Range": op("Range", *BOUNDS),
    "Range float": contrib("Range", fed(0), fed(400_000), fed(1)),
    **{
        name: op(name, fed(2048, i64)) for name in ("BlackmanWindow", "HammingWindow", "HannWindow")
    },
    "MelWeightMatrix": op(
        "MelWeightMatrix", *(fed(n, i64) for n in (80, 400, 16_000)), fed(0), fed(8000)
    ),
    **{name: op(name, shape=TOKENS) for name in ("RandomNormal", "RandomUniform")},
    **{name: op(name, X) for name in ("RandomNormalLike", "RandomUniformLike")},
    "Bernoulli": op("Bernoulli", uniform(*TOKENS)),
    "Multinomial": op("Multinomial", normal(8, 50257), sample_size=4),
}

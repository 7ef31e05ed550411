"""Matrix products, and other linear algebra."""

import numpy as np

from benchmarks.operators.case import (
    contrib,
    f32,
    f64,
    i8,
    i32,
    integers,
    normal,
    op,
    u8,
    weights,
)

X, W = normal(128, 768), weights(768, 768)
SQUARES = normal(10_000, 4, 4).then(lambda x: x + 8 * np.eye(4, dtype=f32))

ROWS = {
    "MatMul matrix by vector": op("MatMul", normal(20_000, 384), normal(384)),
    "MatMul vector by fed": op("MatMul", normal(1, 2048), normal(2048, 2048)),
    "MatMul shared heads": op("MatMul", normal(8, 4, 1, 128), normal(8, 1, 128, 2048)),
    "MatMul to 2 columns": op("MatMul", normal(4096, 768), weights(768, 2)),
    "MatMulInteger fed": op(
        "MatMulInteger", integers(256, 128, 768, dtype=u8), integers(64, 768, 768, dtype=i8)
    ),
    "MatMul many 3x3": op("MatMul", normal(50_000, 3, 3), normal(50_000, 3, 3)),
    "MatMul int32": op("MatMul", *[integers(9, 256, 256, dtype=i32)] * 2),
    "float64 MatMul": op("MatMul", X.then(f64), W.then(f64)),
    "Gemm": op("Gemm", X, W, weights(768), transB=1),
    "FusedGemm": contrib("FusedGemm", X, W, weights(768), activation="Relu"),
    "FusedMatMul": contrib("FusedMatMul", X, X, transB=1, alpha=0.125),
    "TransposeMatMul": contrib("TransposeMatMul", X, X, transA=1),
    "Einsum scores": op("Einsum", *[normal(1, 256, 12, 64)] * 2, equation="bqhd,bkhd->bhqk"),
    "Einsum outer": op("Einsum", normal(2048), normal(512), equation="i,j->ij"),
    "Einsum bilinear": op(
        "Einsum", normal(128, 128), normal(32, 128, 128), normal(128, 128),
        equation="xi,oij,yj->oxy",
    ),
    "MoE": contrib(
        "MoE", normal(128, 256), normal(128, 8), weights(8, 512, 256), None, weights(8, 256, 512),
        k=2, activation_type="relu", normalize_routing_weights=1,
    ),
    "CDist": contrib("CDist", normal(512, 128), normal(512, 128), metric="sqeuclidean"),
    "Det": op("Det", SQUARES),
    "Inverse": contrib("Inverse", SQUARES),
}  # fmt: skip

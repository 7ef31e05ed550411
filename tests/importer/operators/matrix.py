import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Fixed, Row

A, B = noise(3, 5), noise(5, 4)
MAT_MUL_SHAPES = [
    ((3, 5), (5, 4)),
    ((5,), (5,)),
    ((5,), (2, 5, 4)),
    ((2, 3, 5), (5,)),
    ((2, 3, 5), (1, 1, 5, 4)),
    ((2, 1, 3, 5), (3, 5, 4)),
    ((0, 5), (5, 4)),
    ((3, 0), (0, 4)),
]

ROWS = [
    *(Row("MatMul", noise(*a), noise(*b, seed=1)) for a, b in MAT_MUL_SHAPES),
    Row("MatMul", noise(2, 3, 5), Fixed(B), opset=7),
    Row("MatMul", noise(3, 5, dtype=np.int64), noise(5, 4, dtype=np.int64)),
    Row("Gemm", A, B),
    Row("Gemm", A, Fixed(B.T), Fixed(noise(4)), opset=7, transB=1),
    Row("Gemm", A.T, B, noise(3, 1), transA=1, alpha=0.5, beta=-2.0),
    *(Row("Gemm", A, B, noise(*shape)) for shape in [(), (1,), (1, 4), (3, 4)]),
    Row("Gemm", A, B, np.full(4, np.nan, np.float32), beta=0.0),
    Row("Gemm", noise(5), B, noise(4), opset=29, transA=1, oracle=lambda a, b, c: a @ b + c),
    Row(
        "Gemm",
        *(noise(2, 5, 3), B.T, noise(3, 1)),
        opset=29,
        transA=1,
        transB=1,
        beta=2.0,
        oracle=lambda a, b, c: np.einsum("bkm,nk->bmn", a, b) + 2 * c,
    ),
]

REFUSED = [
    (Row("MatMul", A, A), "cannot multiply f32<3x5> by f32<3x5>"),
    (Row("MatMul", noise(), A), "a scalar is no matrix"),
    (Row("Gemm", A, B, noise(2, 4)), "cannot broadcast"),
    (Row("Gemm", noise(2, 3, 5), B), "its rank must be 2"),
    (Row("Gemm", noise(), B, opset=29), "B needs rank 2, and A an axis"),
]

import numpy as np
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from glowpy.importer.decompositions.gguf import FORMATS
from tests.importer.models import noise
from tests.importer.operators.quantization import codes, scales
from tests.importer.rows import Fixed, Row

K, N, BLOCKS = 40, 5, 3


def dequantize_packed(format, rows=3, **attributes):
    """ONNX Runtime lacks the operator, so the oracle is ONNX's own evaluator."""
    layout = FORMATS[format]
    x, shape = codes(2 * rows * layout.nbytes), [rows, 2 * layout.elements]
    row = Row("DequantizePacked", x, opset=29, format=format, shape=shape, **attributes)
    row.oracle = lambda x: ReferenceEvaluator(row.model("static")).run(None, row.feeds)[0]
    return row


def n_bits(a, *others, width=4, **attributes):
    inputs = a, Fixed(codes(N, BLOCKS, 2 * width)), Fixed(scales(N, BLOCKS, size=0.01)), *others
    attributes = {"K": K, "N": N, "bits": width, "block_size": 16} | attributes
    return Row("com.microsoft.MatMulNBits", *inputs, opset=1, **attributes)


ROWS = [
    *map(dequantize_packed, FORMATS),
    dequantize_packed("gguf:q4_0", rows=0),
    dequantize_packed("gguf:q4_0", output_dtype=TensorProto.DOUBLE),
    *(n_bits(noise(2, 3, K), width=width) for width in (2, 4, 8)),
    *(n_bits(noise(2, K), codes(N, -(-BLOCKS * width // 8)), width=width) for width in (2, 4, 8)),
    n_bits(noise(K), 8 + noise(N, BLOCKS), None, noise(N)),
    n_bits(noise(2, K), None, np.arange(K, dtype=np.int32) % BLOCKS),
    n_bits(noise(0, K)),
    Row(
        "com.microsoft.MatMulNBits",
        *(noise(2, K), codes(0, BLOCKS, 8), scales(0), None, None, noise(N)),
        opset=1,
        K=K,
        N=N,
        block_size=16,
    ),
]


def packed(x, format="gguf:q4_0", shape=(32,), **attributes):
    return Row("DequantizePacked", x, opset=29, format=format, shape=shape, **attributes)


REFUSED = [
    (packed(codes(66), "gguf:iq2_xxs", [256]), "'gguf:iq2_xxs' is not supported"),
    (packed(codes(18), shape=[2, 16]), "whole blocks of 32"),
    (packed(codes(19)), "cannot reshape"),
    (packed(codes(1, 18)), "must be a vector"),
    (packed(codes(18, dtype=np.int8)), "must be uint8"),
    (packed(codes(18), output_dtype=TensorProto.INT8), "must be a float type"),
    (n_bits(noise(2, K), bits=3), "unknown number of bits"),
    (n_bits(noise(2, K), block_size=24), "must be a power of two"),
    (n_bits(noise(2, K), weight_prepacked=1), "packed for a GPU"),
    (n_bits(noise(2, K), N=N + 1), "cannot reshape"),
]

"""Conversions to and from quantized values, and the operators that compute with them."""

from dataclasses import replace

import numpy as np

from benchmarks.operators.case import (
    IMAGE,
    TOKENS,
    Operand,
    bools,
    constant,
    contrib,
    fixed,
    i8,
    i32,
    integers,
    normal,
    op,
    u8,
    weights,
)


def pixels(*shape: int) -> Operand:
    return integers(256, *shape, dtype=u8)


def filters(*shape: int) -> Operand:
    """Of 7 bits, since ONNX Runtime's sums of pairs saturate on some processors."""
    return fixed(integers(64, *shape, low=-64, dtype=i8))


IN, OUT = (constant(0.02), constant(128, u8)), (constant(0.5), constant(128, u8))
OF_FILTERS = constant(0.002), constant(0, i8)
X, CODES = normal(*TOKENS), (pixels(*TOKENS), *IN)
ROWS_128, CODES_128, MATRIX = normal(128, 768), pixels(128, 768), filters(768, 768)
MAPS, KERNEL, SAME = pixels(1, 64, 56, 56), filters(64, 64, 3, 3), {"pads": [1] * 4}
HALVING = {"kernel_shape": [2, 2], "strides": [2, 2]}
BLOCKS = {"K": 768, "N": 768, "block_size": 32}

ROWS = {
    "QuantizeLinear": op("QuantizeLinear", X, *IN),
    "QuantizeLinear contrib": contrib("QuantizeLinear", X, IN[0], constant(0, np.int16)),
    "DequantizeLinear": op("DequantizeLinear", *CODES),
    "DequantizeLinear contrib": contrib("DequantizeLinear", pixels(*IMAGE), weights(64), axis=1),
    "DynamicQuantizeLinear": op("DynamicQuantizeLinear", X, results=3),
    "MatMulInteger": op("MatMulInteger", CODES_128, MATRIX),
    "MatMulIntegerToFloat": contrib("MatMulIntegerToFloat", CODES_128, MATRIX, IN[0], IN[0]),
    "DynamicQuantizeMatMul": contrib("DynamicQuantizeMatMul", ROWS_128, MATRIX, IN[0]),
    "QLinearMatMul fed": op(
        "QLinearMatMul", pixels(12, 256, 64), *IN, pixels(12, 64, 256), *IN, *OUT
    ),
    "QGemm": contrib("QGemm", CODES_128, *IN, MATRIX, *OF_FILTERS, None, *OUT),
    "MatMulNBits": contrib(
        "MatMulNBits", ROWS_128, fixed(pixels(768, 24, 16)), weights(768, 24), bits=4, **BLOCKS
    ),
    "MatMulBnb4": contrib(
        "MatMulBnb4", ROWS_128, fixed(pixels(768 * 384)), weights(768 * 24), quant_type=1, **BLOCKS
    ),
    "GatherBlockQuantized": contrib(
        "GatherBlockQuantized", fixed(pixels(8000, 384)), integers(8000, 512), weights(8000, 24),
        bits=4, block_size=32,
    ),
    "QMoE": contrib(
        "QMoE", normal(128, 256), normal(128, 8), fixed(pixels(8, 1024, 128)), weights(8, 1024),
        None, fixed(pixels(8, 256, 256)), weights(8, 256),
        k=2, activation_type="swiglu", swiglu_fusion=1, normalize_routing_weights=1,
    ),
    "QAttention": contrib(
        "QAttention", pixels(1, 256, 512), filters(512, 1536), weights(1536), IN[0], OF_FILTERS[0],
        None, IN[1], OF_FILTERS[1], num_heads=8,
    ),
    "QEmbedLayerNormalization": contrib(
        "QEmbedLayerNormalization", integers(8000, 1, 512, dtype=i32), None,
        fixed(pixels(8000, 768)), fixed(pixels(512, 768)), None, *[fixed(pixels(768))] * 2, None,
        *(each for part in IN for each in (part, part, None, part, part)), results=2,
    ),
    "DynamicQuantizeLSTM": contrib(
        "DynamicQuantizeLSTM", normal(100, 1, 256), *[filters(1, 256, 1024)] * 2, *[None] * 5,
        *[constant([0.001]), constant([0], i8)] * 2, hidden_size=256,
    ),
    "ConvInteger": op("ConvInteger", MAPS, KERNEL, **SAME),
    "QLinearConv": op("QLinearConv", MAPS, *IN, KERNEL, *OF_FILTERS, *OUT, **SAME),
    "QLinearConv contrib": contrib(
        "QLinearConv", pixels(1, 56, 56, 64), *IN, KERNEL, *OF_FILTERS, *OUT, channels_last=1
    ),
    "NhwcMaxPool": contrib("NhwcMaxPool", pixels(1, 128, 128, 64), **HALVING),
    "QLinearAveragePool": contrib("QLinearAveragePool", pixels(*IMAGE), *IN, *IN, **HALVING),
    "QLinearGlobalAveragePool": contrib("QLinearGlobalAveragePool", pixels(*IMAGE), *IN, *IN),
    **{name: contrib(name, *CODES, *CODES, *OUT) for name in ("QLinearAdd", "QLinearMul")},
    **{name: contrib(name, *CODES, *IN) for name in ("QLinearLeakyRelu", "QLinearSigmoid")},
    "QLinearSoftmax": replace(
        contrib("QLinearSoftmax", *CODES, constant(1 / 256), constant(0, u8)),
        attributes={"axis": -1, "opset": 13},
    ),
    "QLinearConcat": contrib("QLinearConcat", *OUT, *CODES, *CODES, axis=2),
    "QLinearWhere": contrib("QLinearWhere", bools(*TOKENS), *CODES, *CODES, *OUT),
}  # fmt: skip

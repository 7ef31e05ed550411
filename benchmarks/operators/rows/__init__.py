"""The table, by family."""

from benchmarks.operators.case import ML
from benchmarks.operators.rows import (
    attention,
    classical,
    control,
    elementwise,
    generators,
    movement,
    products,
    quantized,
    recurrent,
    reductions,
    resampling,
    selection,
    strings,
    windows,
)

FAMILIES = {
    "elementwise": elementwise.ROWS,
    "reductions": reductions.ROWS,
    "selection": selection.ROWS,
    "movement": movement.ROWS,
    "generators": generators.ROWS,
    "resampling": resampling.ROWS,
    "windows": windows.ROWS,
    "products": products.ROWS,
    "attention": attention.ROWS,
    "recurrent": recurrent.ROWS,
    "quantized": quantized.ROWS,
    "classical": classical.ROWS,
    "control": control.ROWS,
    "strings": strings.ROWS,
}

_TOO_NEW = "CausalConvWithState DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp"
WITHOUT_A_ROW = {
    **dict.fromkeys(_TOO_NEW.split(), "ONNX Runtime does not read opset 29"),
    "com.microsoft.SparseAttention": "ONNX Runtime needs its past and present bound to one buffer",
    "ImageDecoder": "ONNX Runtime has no kernel",
    **{
        f"ai.onnx.preview.training.{name}": "ONNX Runtime has no kernel"
        for name in ("Adagrad", "Adam", "Momentum")
    },
    **{
        f"{ML}.{name}": "Its time is that of converting Python's dictionaries"
        for name in ("CastMap", "DictVectorizer", "ZipMap")
    },
}

# Each engine draws its own numbers, so their answers are not compared.
RANDOM = {
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Bernoulli", "Multinomial"),
}

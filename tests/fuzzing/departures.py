"""Where glowpy and ONNX Runtime may differ: a pattern that the report matches, and why."""

DEPARTURES = {
    r"= Dropout <[^\n]*\(\w+, \w+, \w+\)|= Dropout \(\w+, \w+, \w+\)": "In training it is random.",
    r'"" : [789]\b.*= Dropout': "Before opset 10, ONNX Runtime fills the mask with zeros.",
    r'"" : (9|10)\b.*= OneHot': "Before opset 11 a negative index is off. ONNX Runtime wraps it.",
    r"\), not .*= ConvTranspose <[^\n]*SAME_": (
        "ONNX asks for the input's size times the stride, also where the filter is shorter."
    ),
    r"[\[,]0[\],].*\.(QGemm|MatMulIntegerToFloat|DynamicQuantizeMatMul)": (
        "ONNX Runtime leaves a sum of no products unwritten."
    ),
    r"float \w+ = +\{-?0\}.*(QLinear|QGemm|QuantizeLinear)": "A scale of 0 divides by zero.",
    r"is nan.*= AffineGrid <align_corners: int = 1>": (
        "On an axis of one pixel, ONNX's own function body divides 0 by 0."
    ),
    r"not -(2147483648|9223372036854775808) \(.*= (Pow|ReduceLogSum) ": (
        "No integer holds the result, so ONNX leaves it open."
    ),
    r"not -?\d{18,} \(.*= ReduceMean ": "A sum of int64 wraps, and ONNX Runtime's is a double.",
    r"(nan|inf)\b.*= ReduceLogSum ": "Rounding decides the sign of a sum that cancels.",
    r"= MelWeightMatrix": "ONNX does not say what comes of edges that are in the wrong order.",
    r"= NonMaxSuppression <center_point_box: int = 1>": "Corners read as sizes can be negative.",
}

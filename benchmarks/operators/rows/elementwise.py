"""Arithmetic, logic, functions and conversions."""

from onnx import TensorProto

from benchmarks.operators.case import (
    IMAGE,
    TOKENS,
    bools,
    constant,
    contrib,
    f16,
    f64,
    i32,
    integers,
    ints,
    normal,
    op,
    u8,
    uniform,
    weights,
)

X, BITS, MASK = normal(*TOKENS), integers(999, *TOKENS, dtype=i32), bools(*TOKENS)
FRACTIONS = uniform(*TOKENS, low=0.1, high=0.9)  # Where nearly every function is defined.
SMALL, PIXELS = integers(9, *TOKENS), integers(256, 1, 640, 640, 3, dtype=u8)

FUNCTIONS = """Sin Cos Tan Atan Asin Acos Sinh Cosh Asinh Atanh Log Exp Sqrt Reciprocal Erf Round
    Floor Ceil Sign IsNaN IsInf Abs Neg"""
ACTIVATIONS = """Softplus Mish Elu Selu Celu Softsign HardSwish HardSigmoid LeakyRelu Gelu Relu
    Sigmoid Tanh Shrink ThresholdedRelu"""
OF_TWO = "Add Sub Mul Div Max Min Greater GreaterOrEqual Less LessOrEqual"

ROWS = {
    **{name: op(name, FRACTIONS) for name in FUNCTIONS.split()},
    **{name: op(name, X) for name in ACTIVATIONS.split()},
    **{name: op(name, X, X) for name in OF_TWO.split()},
    **{name: op(name, X, X, X) for name in ("Sum", "Mean")},
    **{name: op(name, MASK, MASK) for name in ("And", "Or", "Xor")},
    **{name: op(name, BITS, BITS) for name in ("BitwiseOr", "BitwiseXor")},
    **{f"{name} contrib": contrib(name, X) for name in ("Gelu", "FastGelu", "QuickGelu")},
    "Acosh": op("Acosh", uniform(*TOKENS, low=1, high=9)),
    "Sin of large angles": op("Sin", uniform(*TOKENS, high=1e5)),
    "Swish": op("Swish", X, opset=24),
    "Clip": op("Clip", X, constant(0), constant(6)),
    "Clip uint8": op("Clip", PIXELS, constant(16, u8), constant(235, u8)),
    "PRelu": op("PRelu", normal(*IMAGE), weights(64, 1, 1)),
    "BiasGelu": contrib("BiasGelu", X, weights(768)),
    "GatedAdd": contrib("GatedAdd", X, X, normal(1, 512, 1)),
    "Affine": op("Affine", X, alpha=2.0, beta=1.0, opset=9),
    "Scale": op("Scale", X, scale=2.0, opset=9),
    "ScaledTanh": op("ScaledTanh", X, alpha=2.0, beta=0.5, opset=9),
    "ParametricSoftplus": op("ParametricSoftplus", X, alpha=2.0, beta=0.5, opset=9),
    "ImageScaler": op("ImageScaler", normal(1, 3, 640, 640), scale=2.0, bias=[0.5] * 3, opset=9),
    "Where float": op("Where", MASK, X, X),
    "Where of a shared mask": op("Where", bools(256, 256), normal(12, 256, 256), constant(-1e4)),
    "Not": op("Not", MASK),
    "Equal int64": op("Equal", SMALL, SMALL),
    "Less int64 outer": op("Less", integers(999, 1024, 1), integers(999, 1, 1024)),
    "Add int64": op("Add", SMALL, SMALL),
    "Add uint8": op("Add", PIXELS, PIXELS),
    "Div int64": op("Div", integers(999, *TOKENS), ints(7)),
    "Div int32 fed": op("Div", BITS, integers(99, *TOKENS, low=1, dtype=i32)),
    "Mod int64": op("Mod", integers(999, *TOKENS), ints(80)),
    "Mod float": op("Mod", X, constant(0.3), fmod=1),
    "BitwiseAnd": op("BitwiseAnd", BITS, constant(15, i32)),
    "BitwiseNot": op("BitwiseNot", BITS),
    "BitShift": op("BitShift", PIXELS, constant(4, u8), direction="RIGHT"),
    "BitCast": op("BitCast", X, to=TensorProto.INT32, opset=26),
    "Mul last axis of 1": op("Mul", normal(100_000, 4), normal(100_000, 1)),
    "Sub last axis of 3": op("Sub", normal(1, 640, 640, 3), weights(3)),
    "Sub all pairs": op("Sub", normal(512, 1, 2), normal(1, 512, 2)),
    "Pow 2": op("Pow", X, constant(2)),
    "Pow 0.3": op("Pow", uniform(*TOKENS), constant(0.3)),
    "Pow fed": op("Pow", FRACTIONS, X),
    "Pow int64": op("Pow", SMALL, SMALL),
    "Cast float to uint8": op("Cast", uniform(1, 640, 640, 3, high=255), to=TensorProto.UINT8),
    "Cast float to int64": op("Cast", uniform(*TOKENS, high=255), to=TensorProto.INT64),
    "Cast float to bool": op("Cast", X, to=TensorProto.BOOL),
    "Cast float16 to float": op("Cast", normal(*TOKENS, dtype=f16), to=TensorProto.FLOAT),
    "Cast uint8 to float": op("Cast", PIXELS, to=TensorProto.FLOAT),
    "CastLike": op("CastLike", X, constant(0, f16)),
    "float16 Add": op("Add", normal(*TOKENS, dtype=f16), normal(*TOKENS, dtype=f16)),
    "float64 Add": op("Add", X.then(f64), X.then(f64)),
    "float64 Mod": op("Mod", X.then(f64), constant(0.3, f64), fmod=1),
    "float64 Pow": op("Pow", FRACTIONS.then(f64), constant(0.3, f64)),
    **{f"float64 {name}": op(name, X.then(f64)) for name in ("Tanh", "Sigmoid", "Exp", "Sin")},
    **{f"float64 {name}": op(name, FRACTIONS.then(f64)) for name in ("Log", "Sqrt")},
}

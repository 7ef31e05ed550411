import numpy as np
from scipy import special

from glowpy import ir
from glowpy.testing.harness import FLOATS, INDICES, INTEGERS, NUMERIC, REAL, Case, Draw, Tensor
from glowpy.testing.integers import (
    exactly,
    extremes,
    power,
    quotient,
    remainder,
    shift_left,
    shift_right_arithmetic,
    shift_right_logical,
)

SHAPE = (3, 37)
POSITIVE = Draw(SHAPE, low=0.25)
UNIT = Draw(SHAPE, low=-0.9, high=0.9)
EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1.0, -1.0]
BITS = (*INTEGERS, "bool")


def rounding(function):
    return lambda x: function(x) if x.dtype.kind == "f" else x


def approximate_gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


UNARY = [
    ("ElementNeg", exactly(lambda x: -x), NUMERIC, SHAPE, {}),
    ("ElementAbs", exactly(abs), NUMERIC, SHAPE, {}),
    ("ElementSign", lambda x: (x > 0).astype(int) - (x < 0), NUMERIC, SHAPE, {}),
    ("ElementFloor", rounding(np.floor), NUMERIC, SHAPE, {}),
    ("ElementCeil", rounding(np.ceil), NUMERIC, SHAPE, {}),
    ("ElementTruncate", rounding(np.trunc), NUMERIC, SHAPE, {}),
    ("ElementRound", rounding(np.rint), NUMERIC, SHAPE, {}),
    ("ElementSqrt", np.sqrt, REAL, POSITIVE, {}),
    ("ElementRsqrt", lambda x: 1 / np.sqrt(x), REAL, POSITIVE, {}),
    ("ElementReciprocal", np.reciprocal, REAL, POSITIVE, {}),
    ("ElementExp", np.exp, REAL, SHAPE, {}),
    ("ElementLog", np.log, REAL, POSITIVE, {}),
    ("ElementErf", special.erf, REAL, SHAPE, {}),
    ("ElementSin", np.sin, REAL, SHAPE, {}),
    ("ElementCos", np.cos, REAL, SHAPE, {}),
    ("ElementAsin", np.arcsin, REAL, UNIT, {}),
    ("ElementAcos", np.arccos, REAL, UNIT, {}),
    ("ElementAtan", np.arctan, REAL, SHAPE, {}),
    ("ElementExpm1", np.expm1, REAL, SHAPE, {}),
    ("ElementLog1p", np.log1p, REAL, POSITIVE, {}),
    ("ElementTan", np.tan, REAL, UNIT, {}),
    ("ElementSinh", np.sinh, REAL, SHAPE, {}),
    ("ElementCosh", np.cosh, REAL, SHAPE, {}),
    ("ElementAsinh", np.arcsinh, REAL, SHAPE, {}),
    ("ElementAcosh", np.arccosh, REAL, Draw(SHAPE, low=1.5, high=9), {}),
    ("ElementAtanh", np.arctanh, REAL, Draw(SHAPE, low=-0.9, high=0.9), {}),
    ("Relu", lambda x: np.maximum(x, 0), NUMERIC, SHAPE, {}),
    ("LeakyRelu", lambda x: np.where(x >= 0, x, 0.1 * x), REAL, SHAPE, {"alpha": 0.1}),
    ("Clip", lambda x: np.clip(x, -1, 2), REAL, SHAPE, {"min": -1, "max": 2}),
    ("Sigmoid", special.expit, REAL, SHAPE, {}),
    ("Tanh", np.tanh, REAL, SHAPE, {}),
    ("SoftPlus", lambda x: np.logaddexp(x, 0), REAL, Draw(SHAPE, low=-200, high=200), {}),
    ("Gelu", lambda x: x * special.ndtr(x), REAL, SHAPE, {}),
    ("Gelu", approximate_gelu, FLOATS, SHAPE, {"approximate": True}),
    ("ElementIsNaN", np.isnan, FLOATS, SHAPE, {}),
    ("ElementNot", np.logical_not, ("bool",), SHAPE, {}),
    ("ElementBitwiseNot", np.invert, BITS, SHAPE, {}),
]
BINARY = [
    ("ElementAdd", exactly(lambda a, b: a + b), NUMERIC, SHAPE),
    ("ElementSub", exactly(lambda a, b: a - b), NUMERIC, SHAPE),
    ("ElementMul", exactly(lambda a, b: a * b), NUMERIC, SHAPE),
    ("ElementDiv", exactly(quotient), NUMERIC, SHAPE),
    ("ElementFmod", exactly(remainder), FLOATS + INTEGERS, SHAPE),
    ("ElementMax", np.maximum, (*NUMERIC, "bool"), SHAPE),
    ("ElementMin", np.minimum, (*NUMERIC, "bool"), SHAPE),
    ("ElementPow", exactly(power), NUMERIC, POSITIVE),
    ("ElementAtan2", np.arctan2, REAL, SHAPE),
    ("ElementShiftLeft", shift_left, INTEGERS, SHAPE),
    ("ElementShiftRightArithmetic", shift_right_arithmetic, INTEGERS, SHAPE),
    ("ElementShiftRightLogical", shift_right_logical, INTEGERS, SHAPE),
    ("ElementCmpEQ", np.equal, (*NUMERIC, "bool"), SHAPE),
    ("ElementCmpNEQ", np.not_equal, (*NUMERIC, "bool"), SHAPE),
    ("ElementCmpLT", np.less, (*NUMERIC, "bool"), SHAPE),
    ("ElementCmpLTE", np.less_equal, (*NUMERIC, "bool"), SHAPE),
    ("ElementAnd", np.logical_and, ("bool",), SHAPE),
    ("ElementOr", np.logical_or, ("bool",), SHAPE),
    ("ElementXor", np.logical_xor, ("bool",), SHAPE),
    ("ElementBitwiseAnd", np.bitwise_and, BITS, SHAPE),
    ("ElementBitwiseOr", np.bitwise_or, BITS, SHAPE),
    ("ElementBitwiseXor", np.bitwise_xor, BITS, SHAPE),
]


def rows(op, oracle, kinds, operands, drawn, members):
    """Random values in every kind, then every combination of the awkward ones."""

    def awkward(values_of, axis):
        return lambda kind: Draw(values=np.meshgrid(*[values_of(kind)] * len(operands))[axis])

    results = {"dest": "bool"} if "Cmp" in op or op == "ElementIsNaN" else {}
    variants = {
        "": (kinds, [drawn] * len(operands)),
        "edges": (FLOATS[:2], [awkward(lambda kind: EDGES, n) for n in range(len(operands))]),
        "extremes": (INTEGERS, [awkward(extremes, n) for n in range(len(operands))]),
    }
    for label, (tried, inputs) in variants.items():
        if supported := tuple(kind for kind in tried if kind in kinds):
            named = dict(zip(operands, inputs, strict=True))
            yield Case(
                op, named, oracle, members, supported, results, label=label + "".join(members)
            )


def on_complex(op, oracle, result=None):
    """Small whole numbers over powers of two, so that every result is exact."""
    lhs = Draw(values=[3 + 4j, -2j, 5, 1 + 1j, 1 - 1j])
    rhs = Draw(values=[2j, 1 - 1j, -4, 1 + 1j, 1 + 1j])
    inputs, results = {"lhs": lhs, "rhs": rhs}, {"dest": result} if result else {}
    return Case(op, inputs, oracle, {}, ("complex128",), results, label="complex")


def next_after(kind):
    lhs, rhs = (x.astype(ir.ElemKind.of(kind).dtype) for x in np.meshgrid(EDGES[1:], EDGES[1:]))
    with np.errstate(all="ignore"):
        expected = Tensor(ir.TensorType(kind, lhs.shape), np.nextafter(lhs, rhs))
    inputs = {"lhs": lhs, "rhs": rhs}
    return Case("ElementNextAfter", inputs, lambda *_: expected, kinds=(kind,), label=kind)


def order_key(kind):
    """A key is the number of floats from 0.0 up to x, or from -0.0 down to x, made negative."""
    dtype = ir.ElemKind.of(kind).dtype
    index = f"int{8 * dtype.itemsize}"

    def oracle(x):
        steps = np.abs(x).astype(dtype).view(index)
        return np.where(np.signbit(x), -1 - steps, steps)

    inputs = {"src": Draw(values=[*EDGES, -np.nan])}
    return Case("ElementOrderKey", inputs, oracle, {}, (kind,), {"dest": index}, label=kind)


def complex_of_parts(kind, result, **row):
    inputs, oracle = {"lhs": SHAPE, "rhs": SHAPE}, np.vectorize(complex)
    return Case("ElementComplex", inputs, oracle, {}, (kind,), {"dest": result}, label=kind, **row)


def modulo(src, divisor, follows, label):
    function = np.mod if follows else np.fmod
    members = {"divisor": divisor, "sign_follow_divisor": follows}
    label += "-floored" * follows
    return Case(
        "Modulo", {"src": src}, lambda x: function(x, divisor), members, INDICES, label=label
    )


CASES = [
    *(c for op, f, kinds, x, members in UNARY for c in rows(op, f, kinds, ["src"], x, members)),
    *(c for op, f, kinds, x in BINARY for c in rows(op, f, kinds, ["lhs", "rhs"], x, {})),
    on_complex("ElementAdd", np.add),
    on_complex("ElementSub", np.subtract),
    on_complex("ElementMul", np.multiply),
    on_complex("ElementDiv", np.divide),
    on_complex("ElementCmpEQ", np.equal, "bool"),
    on_complex("ElementCmpNEQ", np.not_equal, "bool"),
    # The wrong kind that rows are tried with is complex64, which is right for this result.
    complex_of_parts("float32", "complex64", free_kinds=("dest",)),
    complex_of_parts("float64", "complex128"),
    *map(next_after, FLOATS),
    *map(order_key, FLOATS),
    Case(
        "ElementZeta",
        {"lhs": Draw(SHAPE, low=1.5), "rhs": Draw(SHAPE, low=0.75)},
        special.zeta,
        kinds=FLOATS,
    ),
    Case(
        "ElementPolygamma",
        {"lhs": Draw(values=np.indices(SHAPE)[0]), "rhs": Draw(SHAPE, low=0.75)},
        special.polygamma,
        kinds=FLOATS,
    ),
    *(modulo(SHAPE, 7, follows, "small") for follows in (False, True)),
    *(modulo(extremes, 2**31 - 1, follows, "extremes") for follows in (False, True)),
    Case("BatchedAdd", {"batch": (3, 4, 5), "slice": (4, 5)}, np.add, kinds=NUMERIC),
    Case("BatchedAdd", {"batch": (7,), "slice": ()}, np.add, label="scalar"),
    Case("BatchedAdd", {"batch": (0, 3), "slice": (3,)}, np.add, label="empty"),
    Case(
        "BatchedAdd",
        {"batch": (3, 5), "slice": Draw((5,), "int32q")},
        np.add,
        kinds=("int8q",),
        label="wide-slice",
    ),
    Case(
        "Clip",
        {"src": SHAPE},
        lambda x: np.full_like(x, -1),
        {"min": 2, "max": -1},
        label="crossed",
    ),
    Case(
        "ElementSelect",
        {"cond": Draw(SHAPE, "bool"), "lhs": SHAPE, "rhs": SHAPE},
        np.where,
        kinds=(*FLOATS, *INDICES, "bool", "int8q", "complex128"),
    ),
]

"""The functions of `glowpy.types.words`, as binding computes them in compiled code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from glowpy.codegen.primitives import primitive
from glowpy.types.words import FUNCTIONS, NAN, OUT_OF_RANGE


@primitive
def call_function(b: Any, number: Any, x: Any, y: Any) -> Any:
    """The function that has this place in `FUNCTIONS`."""
    from llvmlite import ir

    word, double, emitters = x.type, ir.DoubleType(), _emitters(b)
    with b.goto_entry_block():
        result = b.alloca(word)
    for place, (name, function) in enumerate(FUNCTIONS.items()):
        with b.if_then(b.icmp_signed("==", number, word(place))):
            pairs = zip(function.takes, (x, y), strict=False)
            value = emitters[name](*(b.bitcast(v, double) if t is float else v for t, v in pairs))
            if function.gives is float:
                value = b.select(_is_nan(b, value), word(NAN), b.bitcast(value, word))
            b.store(value, result)
    return b.load(result)


def _emitters(b: Any) -> dict[str, Callable[..., Any]]:
    from llvmlite import ir

    word, double, single = ir.IntType(64), ir.DoubleType(), ir.FloatType()

    def intrinsic(name: str) -> Callable[..., Any]:
        def emit(*operands: Any) -> Any:
            signature = ir.FunctionType(double, [double] * len(operands))
            return b.call(b.module.declare_intrinsic(f"llvm.{name}", [double], signature), operands)

        return emit

    def extreme(relation: str) -> Callable[..., Any]:
        return lambda x, y: b.select(b.or_(b.fcmp_ordered(relation, y, x), _is_nan(b, y)), y, x)

    def truncated(x: Any) -> Any:
        fits = b.fcmp_ordered("<", intrinsic("fabs")(x), double(float(OUT_OF_RANGE)))
        return b.select(fits, b.fptosi(x, word), word(OUT_OF_RANGE))

    return {
        "signed": lambda x: b.ashr(b.shl(x, word(1)), word(1)),
        "unpack": lambda x: b.fpext(b.bitcast(b.trunc(x, ir.IntType(32)), single), double),
        "float": lambda x: b.sitofp(x, double),
        "trunc": truncated,
        "float32": lambda x: b.fpext(b.fptrunc(x, single), double),
        "round": intrinsic("rint"),
        **{name: intrinsic(name) for name in ("floor", "ceil", "sqrt", "exp", "log", "pow")},
        "fadd": b.fadd,
        "fmul": b.fmul,
        "fdiv": b.fdiv,
        "fmod": b.frem,
        "fmin": extreme("<"),
        "fmax": extreme(">"),
        "fle": lambda x, y: b.zext(b.fcmp_ordered("<=", x, y), word),
    }


def _is_nan(b: Any, x: Any) -> Any:
    return b.fcmp_unordered("uno", x, x)

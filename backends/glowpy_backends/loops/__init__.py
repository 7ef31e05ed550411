"""A small IR of loops over vectors, with a simplifier and an LLVM emitter.

It knows nothing of neural networks. Indices are the symbolic dimensions of `glowpy.types.dims`.
"""

# Only schedules build whole kernels, so these two are not public.
from glowpy_backends.loops.builder import Buffer as Buffer
from glowpy_backends.loops.builder import LoopBuilder as LoopBuilder
from glowpy_backends.loops.expressions import (
    bit_cast,
    cast,
    constant,
    equal,
    fma,
    intrinsic,
    maximum,
    minimum,
    select,
    unary,
)
from glowpy_backends.loops.nodes import Expr
from glowpy_backends.loops.types import BOOL, F32, F64, I32, I64, Type

__all__ = [
    "BOOL",
    "F32",
    "F64",
    "I32",
    "I64",
    "Expr",
    "Type",
    "bit_cast",
    "cast",
    "constant",
    "equal",
    "fma",
    "intrinsic",
    "maximum",
    "minimum",
    "select",
    "unary",
]

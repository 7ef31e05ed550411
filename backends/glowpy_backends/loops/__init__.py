"""A small IR of loops over vectors, with a simplifier and an LLVM emitter.

It knows nothing of neural networks. Indices are the symbolic dimensions of `glowpy.types.dims`.
"""

from glowpy.types.dims import maximum as max_index
from glowpy.types.dims import minimum as min_index
from glowpy_backends.loops.builder import Buffer, Span
from glowpy_backends.loops.builder import LoopBuilder as LoopBuilder
from glowpy_backends.loops.expressions import (
    bit_cast,
    cast,
    constant,
    equal,
    fma,
    index,
    intrinsic,
    maximum,
    minimum,
    reduce,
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
    "Buffer",
    "Expr",
    "Span",
    "Type",
    "bit_cast",
    "cast",
    "constant",
    "equal",
    "fma",
    "index",
    "intrinsic",
    "max_index",
    "maximum",
    "min_index",
    "minimum",
    "reduce",
    "select",
    "unary",
]

"""The low-level IR: typed instructions over explicit buffers."""

from glowpy.ir import passes
from glowpy.ir.builder import Builder
from glowpy.ir.checker import Checker
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.registry import INSTRUCTIONS
from glowpy.ir.text.parser import parse
from glowpy.ir.value import Storage, Value
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim, symbol
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

__all__ = [
    "INSTRUCTIONS",
    "Builder",
    "Checker",
    "Condition",
    "Dim",
    "ElemKind",
    "Function",
    "Instruction",
    "Storage",
    "TensorType",
    "Value",
    "parse",
    "passes",
    "symbol",
]

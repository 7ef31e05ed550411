"""What generated modules import. Users keep such modules, so these names never move."""

from glowpy.ir.builder_base import BuilderBase
from glowpy.ir.checks import Check
from glowpy.ir.fields import Member, Operand, Role
from glowpy.ir.formula import Formula
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType

__all__ = [
    "BuilderBase",
    "Check",
    "Dim",
    "Formula",
    "Instruction",
    "Member",
    "Operand",
    "Role",
    "TensorType",
    "Value",
]

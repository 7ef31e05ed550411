"""Broadcasting as it was until opset 7, from a given axis instead of from the last."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value


@imports("glowpy.Align")
def align(g: OnnxBuilder, x: Value, operand: Value, *, axis: int | None = None) -> Value:
    """The operand, with its first axis under this one of `x`. A vector's default is axis 1."""
    if operand.type.size == 1:
        return g.reshape(operand, ())
    if axis is None and not operand.type.rank == 1 < x.type.rank:
        return operand
    after = x.type.rank - g.axis(1 if axis is None else axis, x.type.rank) - operand.type.rank
    if after < 0:
        raise GlowError(f"{operand.type} does not fit into {x.type} from axis {axis} on")
    return g.reshape(operand, (*operand.type.shape, *[1] * after))

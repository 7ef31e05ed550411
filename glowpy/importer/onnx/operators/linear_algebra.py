"""Linear algebra beyond matmuls."""

from __future__ import annotations

from glowpy.importer.decompositions.inversion import inverse
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value


@imports("Det", since=11)
def det(g: OnnxBuilder, x: Value) -> Value:
    return g.determinant(x)


imports("com.microsoft.Inverse")(inverse)

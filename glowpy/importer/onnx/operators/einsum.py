"""Einsum."""

from __future__ import annotations

from glowpy.importer.decompositions.einsum import contract
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value


@imports("Einsum", since=12)
def einsum(g: OnnxBuilder, *inputs: Value, equation: str) -> Value:
    return contract(g, equation, inputs)

"""Turns models of other formats into graphs."""

from glowpy.importer.onnx import operators
from glowpy.importer.onnx.registry import imports

__all__ = ["imports"]

operators.register_all()

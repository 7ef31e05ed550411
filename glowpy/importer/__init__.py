"""Reads ONNX models. No other part of glowpy knows of ONNX."""

from glowpy.importer.onnx import operators
from glowpy.importer.onnx.registry import imports

__all__ = ["imports"]

operators.register_all()

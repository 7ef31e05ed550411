"""Packages from PyPI that use ONNX Runtime, timed on it and on `glowpy.ort`."""

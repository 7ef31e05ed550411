"""ONNX Runtime's Python interface."""

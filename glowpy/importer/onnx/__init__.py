"""Reads ONNX models. No other package imports ONNX's protobuf classes."""

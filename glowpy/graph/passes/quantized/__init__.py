"""Rewrites for quantized models and for weight-only quantization."""

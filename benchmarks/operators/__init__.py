"""One operator at a time, at real sizes, beside ONNX Runtime: python -m benchmarks.operators"""

"""Random ONNX graphs, run on both back ends and on ONNX Runtime."""

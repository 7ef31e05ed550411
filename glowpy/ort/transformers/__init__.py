"""What libraries need of ONNX Runtime's transformer tools to run a model, if those are missing."""

"""The modules in which ONNX Runtime keeps its classes, for the libraries that import them there."""

from glowpy.ort.capi import _pybind_state as _pybind_state
from glowpy.ort.capi import onnxruntime_inference_collection as onnxruntime_inference_collection
from glowpy.ort.capi import onnxruntime_pybind11_state as onnxruntime_pybind11_state

"""The native module's other name."""

from glowpy.ort.capi.onnxruntime_pybind11_state import *  # noqa: F403

"""What ONNX Runtime writes in Python, above its native module."""

# ruff: noqa: F401, F403

from glowpy.ort.capi.onnxruntime_pybind11_state import *
from glowpy.ort.devices import get_ort_device_type
from glowpy.ort.providers import check_and_normalize_provider_args
from glowpy.ort.session import InferenceSession

Session = InferenceSession

"""Quantizes models from calibration data, and converts arrays to and from quantized dtypes."""

from glowpy.quantization.affine import dequantize_array, quantize_array
from glowpy.quantization.fused import pack_rows, unpack_rows
from glowpy.quantization.profile import Profile
from glowpy.quantization.quantizer import QuantizedGraph, quantize

__all__ = [
    "Profile",
    "QuantizedGraph",
    "dequantize_array",
    "pack_rows",
    "quantize",
    "quantize_array",
    "unpack_rows",
]

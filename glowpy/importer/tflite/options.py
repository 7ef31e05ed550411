"""An operator's name, and its options as the keywords of its importer."""

from __future__ import annotations

import re
import struct
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.tflite.schema import entry, flexbuffer_map, name_in, text
from glowpy.importer.tflite.tensors import File

_ENUMS = {
    "padding": "Padding",
    "activation": "ActivationFunctionType",
    "mode": "MirrorPadMode",
    "kernel_type": "LSTMKernelType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
}
_BY_AXIS = {
    "strides": ("strideD", "strideH", "strideW"),
    "dilations": ("dilationDFactor", "dilationHFactor", "dilationWFactor"),
    "kernels": ("filterHeight", "filterWidth"),
}
# These repeat what the tensors say, or choose among LiteRT's kernels.
_IGNORED = {
    *("in_data_type", "out_data_type", "out_type", "output_type", "idx_out_type"),
    *("quantized_bias_type", "depth_multiplier", "values_count", "num", "num_splits"),
    *("asymmetric_quantize_inputs", "pot_scale_int16", "validate_indices"),
}


def op_type_of(file: File, operator: Any) -> str:
    """A custom operator's name has "custom." in front."""
    code = entry(file.table.operatorCodes, operator.opcodeIndex, "operator code")
    name = name_in("BuiltinOperator", max(code.builtinCode, code.deprecatedBuiltinCode))
    return f"custom.{text(code.customCode)}" if name == "CUSTOM" else name


def builtin_options(operator: Any, wanted: Collection[str]) -> dict[str, Any]:
    """Those that are wanted, and any other that is not at its default, which will be refused."""
    if (table := operator.builtinOptions or operator.builtinOptions2) is None:
        return {}
    fields, defaults, options = dict(vars(table)), vars(type(table)()), dict[str, Any]()
    for name, axes in _BY_AXIS.items():
        if sizes := tuple(fields.pop(axis) for axis in axes if axis in fields):
            options[name] = sizes
    for field, value in fields.items():
        name = _keyword(field)
        if isinstance(value, np.ndarray):
            value = tuple(value.tolist())
        if (
            value is not None
            and name not in _IGNORED
            and (name in wanted or value != defaults[field])
        ):
            options[name] = name_in(_ENUMS[name], value) if name in _ENUMS else value
    return options


def custom_options(file: File, operator: Any, op_type: str) -> dict[str, Any]:
    if operator.largeCustomOptionsOffset > 1:
        stored = file.appended(operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize)
    else:
        stored = operator.customOptions
    data = b"" if stored is None else bytes(stored)
    if op_type == "custom.Convolution2DTransposeBias":
        return _mediapipe_options(data)
    # The converter copies every attribute of the TensorFlow node, its bookkeeping too.
    options = flexbuffer_map(data).items()
    return {name: value for name, value in options if value is not None and name[:1] != "_"}


def _mediapipe_options(data: bytes) -> dict[str, Any]:
    """They are a C struct, whose paddings count from 1."""
    if len(data) < struct.calcsize(layout := "<3i"):
        raise GlowError("its custom options are damaged")
    padding, across, down = struct.unpack_from(layout, data)
    return {"padding": name_in("Padding", padding - 1), "strides": (down, across)}


@cache
def _keyword(field: str) -> str:
    if field == "fusedActivationFunction":
        return "activation"
    return re.sub("(?=[A-Z])", "_", field).lower()

"""PyTorch's tensors as arrays, and arrays as tensors. Neither way copies."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import numpy as np
import torch

from glowpy.errors import GlowError
from glowpy.support.arrays import ALIGNMENT, Array
from glowpy.types.kinds import ElemKind

_KINDS = {
    getattr(torch, kind.storage): kind
    for kind in ElemKind
    if kind.group in ("float", "integer", "bool", "complex")
}
# `Tensor.numpy` refuses bfloat16, asks for the right to write, and forbids resizing ever after.
# So an array is made from the address, as a window on all memory. A buffer cannot start at 0.
_MEMORY: Any = (ctypes.c_char * 2**62).from_address(ALIGNMENT)


def kind_of(dtype: torch.dtype) -> ElemKind:
    if dtype not in _KINDS:
        raise GlowError(f"the element type {dtype} is not supported")
    return _KINDS[dtype]


def check_plain(tensor: torch.Tensor) -> None:
    """That the elements lie in the host's memory, and mean what they say."""
    if tensor.device.type != "cpu":
        raise GlowError(f"the device {tensor.device} is not supported", hint="move it to the CPU")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise GlowError("sparse and nested tensors are not supported")
    if tensor.is_conj() or tensor.is_neg():
        raise GlowError("lazily conjugated or negated tensors are not supported")
    kind_of(tensor.dtype)


def borrowed(tensor: torch.Tensor) -> Array:
    """The tensor's own memory, which the array does not keep alive."""
    dtype = _numpy_dtype(tensor.dtype)
    if not (address := tensor.const_data_ptr()) or not tensor.numel():
        return np.zeros(tensor.shape, dtype)
    strides = None if tensor.is_contiguous() else [n * dtype.itemsize for n in tensor.stride()]
    return np.ndarray(tensor.shape, dtype, _MEMORY, address - ALIGNMENT, strides)


def tensor_of(array: Array) -> torch.Tensor:
    if array.dtype.kind == "V":  # bfloat16, which PyTorch does not take from numpy.
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


@cache
def _numpy_dtype(dtype: torch.dtype) -> np.dtype[np.generic]:
    return kind_of(dtype).dtype

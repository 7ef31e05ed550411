"""The base class of back ends that have memory of their own, or that take whole functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.support.arrays import Array
from glowpy.support.digests import is_own


class Device:
    """Override `supports`, one of `kernel` and `compile`, and the memory's three methods.

    A *tensor* is whatever `allocate` returns. It is dense, and has a method `reshape(shape)` that
    shares its memory. glowpy calls a device from one thread at a time. Work may be queued, as long
    as it is done in order.
    """

    def supports(self, op: Instruction) -> bool:
        """Whether it takes this instruction, with these types and members."""
        raise GlowError(f"the device {type(self).__name__} has no method `supports`")

    def lower(self, function: Function) -> None:
        """Optionally rewrite its own instructions. Those of other back ends match no class."""

    def kernel(self, op: Instruction) -> Callable[..., object]:
        """What carries out the instruction. It is called with a tensor for each operand."""
        raise GlowError(f"the device {type(self).__name__} has neither `kernel` nor `compile`")

    def compile(self, function: Function) -> Callable[..., object]:
        """Instead of `kernel`: what carries out a whole partition.

        It is called with a tensor for each input, and then for each output. The function's
        constants and activations are the device's to place.
        """
        raise NotImplementedError

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """A tensor with any contents, which may be empty. By default it is a numpy array."""
        return np.empty(shape, dtype)

    def upload(self, tensor: Any, array: Array) -> None:
        """Copy to the device. The array is valid only until this returns."""
        tensor[...] = array

    def download(self, array: Array, tensor: Any) -> None:
        """Wait for the work that writes the tensor, and copy it to the host."""
        array[...] = tensor


def takes_everything(backend: Any) -> bool:
    """Whether the back end accepts every instruction.

    A built-in `supports` is ignored, since it knows nothing of what a subclass adds.
    """
    if isinstance(backend, Device):
        return False
    return not hasattr(backend, "supports") or is_own(backend.supports)


def takes_functions(device: Device) -> bool:
    return type(device).compile is not Device.compile

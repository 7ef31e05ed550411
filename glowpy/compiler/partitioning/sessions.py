"""A device while models use it: its constants, its activations, and the steps that call it."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from glowpy.compiler.callbacks import blaming
from glowpy.compiler.device import Device
from glowpy.runtime.plan import PythonCode
from glowpy.support.arrays import Array, array_at
from glowpy.support.forking import fork_safe
from glowpy.support.mapped_files import contents_digest

Shape = tuple[int, ...]


@dataclass
class Allocation:
    tensor: Any
    shape: Shape

    def shaped(self, shape: Shape) -> Any:
        return self.tensor if shape == self.shape else self.tensor.reshape(shape)


class Session:
    """One device's lock and uploaded constants, shared by all the plans that use it."""

    _open: ClassVar[weakref.WeakValueDictionary[int, Session]] = weakref.WeakValueDictionary()

    def __init__(self, device: Device) -> None:
        self.device, self.lock = device, fork_safe(threading.RLock())
        self._constants: weakref.WeakValueDictionary[Hashable, Allocation]
        self._constants = weakref.WeakValueDictionary()

    @classmethod
    def of(cls, device: Device) -> Session:
        return cls._open.setdefault(id(device), cls(device))

    def constant(self, array: Array) -> Allocation:
        """Upload the array once. It is keyed by contents, since each specialisation folds anew."""
        key = contents_digest(array), array.dtype, array.size
        if (found := self._constants.get(key)) is None:
            found = Allocation(self.device.allocate(array.shape, array.dtype), array.shape)
            if array.size:
                self.device.upload(found.tensor, array)
            self._constants[key] = found
        return found


class Slot(threading.local):
    """Memory for activations of one size. Each calling thread has its own, and keeps it."""

    allocation: Allocation | None = None

    def __init__(self, device: Device, dtype: np.dtype[Any]) -> None:
        self._device, self._dtype = device, dtype

    def shaped(self, shape: Shape) -> Any:
        if self.allocation is None or math.prod(self.allocation.shape) != math.prod(shape):
            self.allocation = None  # So that the device can reuse its memory.
            self.allocation = Allocation(self._device.allocate(shape, self._dtype), shape)
        return self.allocation.shaped(shape)


@dataclass(frozen=True)
class Operand:
    rank: int
    dtype: np.dtype[Any]
    is_written: bool
    home: Slot | Allocation | None
    """None for a buffer of the host, whose address then comes before its shape."""


class DeviceStep(PythonCode):
    """Calls a function with a tensor for each of the device's operands, or an array."""

    def __init__(
        self,
        session: Session,
        function: Callable[..., object],
        operands: Sequence[Operand],
        where: str,
    ) -> None:
        self._session, self._function = session, function
        self._operands, self._where = operands, where

    def run(self, arguments: Array) -> None:
        words, tensors, result_sizes = iter(arguments.tolist()), [], []
        with self._session.lock, blaming(self._where):
            for operand in self._operands:
                address = 0 if operand.home else next(words)
                shape = tuple(next(words) for _ in range(operand.rank))
                home = operand.home
                tensors.append(
                    home.shaped(shape) if home else array_at(address, shape, operand.dtype)
                )
                result_sizes += [math.prod(shape)] * operand.is_written
            if any(result_sizes) or not result_sizes:
                self._function(*tensors)

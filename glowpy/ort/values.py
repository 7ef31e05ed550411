"""`OrtValue`: an input or an output, held without a copy."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from glowpy.ort.devices import OrtDevice, OrtMemoryInfo, check_cpu
from glowpy.ort.element_types import dtype_of, number_of, type_name
from glowpy.ort.errors import BadType, BadUse
from glowpy.ort.refusals import refuse
from glowpy.support import arrays
from glowpy.support.arrays import Array, aligned_empty

_DLPACK_CPU = (1, 0)


class OrtValue:
    def __init__(self, contents: Any, declared: str = "") -> None:
        """Holds what `Model.run` takes or gives. An empty sequence cannot tell its own type."""
        self._contents = contents_of(contents)
        self._declared = declared

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: Array,
        /,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        """It shares the array's memory, if that is contiguous."""
        check_cpu(device_type)
        if not isinstance(numpy_obj, np.ndarray):
            raise BadUse(f"expected a numpy array, not a {type(numpy_obj).__name__}")
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        """The array's bits, read as a type that numpy lacks."""
        array, dtype = cls.ortvalue_from_numpy(data).numpy(), dtype_of(onnx_element_type)
        if dtype.itemsize != array.itemsize:
            raise BadUse(f"{array.dtype} cannot be read as {dtype}, which has another size")
        return cls(array.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> Self:
        check_cpu(device_type if memory_info is None else memory_info.name)
        array = aligned_empty(_checked_shape(shape), dtype_of(element_type))
        array.fill(0)
        return cls(array)

    @classmethod
    def from_dlpack(cls, data: Any, /, is_bool_tensor: bool = False) -> Self:
        """Wrap a DLPack tensor or capsule, and share its memory."""
        try:
            array = np.from_dlpack(data if hasattr(data, "__dlpack__") else _Capsule(data))
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise BadUse(f"cannot take this tensor through DLPack: {error}") from error
        if not array.flags.writeable and not hasattr(data, "__dlpack__"):
            array = _writable(array)
        return cls(array.view(bool) if is_bool_tensor else array)

    @classmethod
    def ort_value_from_sparse_tensor(cls, sparse_tensor: Any) -> NoReturn:
        refuse("SparseTensor")

    def as_sparse_tensor(self) -> NoReturn:
        refuse("SparseTensor")

    def numpy(self) -> Array:
        """A view, not a copy."""
        if not isinstance(self._contents, np.ndarray):
            found = self.data_type() if self.has_value() else "empty"
            raise BadUse(f"this OrtValue is {found}, not a tensor")
        return self._contents.view()

    def update_inplace(self, data: Array | OrtValue) -> None:
        if not isinstance(data, np.ndarray | OrtValue):
            raise BadType(f"expected a numpy array or an OrtValue, not a {type(data).__name__}")
        own, given = self.numpy(), np.asarray(data)
        if (own.size, own.dtype) != (given.size, given.dtype):
            problem = f"it holds {own.size} of {own.dtype}, and cannot take {given.size}"
            raise BadUse(f"{problem} of {given.dtype}", "the OrtValue")
        if not own.flags.writeable:
            raise BadUse("its array is read-only", "the OrtValue")
        own[...] = given.reshape(own.shape)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return type_name(self.element_type()) if self.is_tensor() else self._declared

    def element_type(self) -> int:
        return number_of(self.numpy().dtype)

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        held = self._contents
        return isinstance(held, list) and all(isinstance(item, np.ndarray) for item in held)

    def to_dlpack(self) -> Any:
        return self.__dlpack__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    # ONNX Runtime wraps a native value, and libraries reach for it. Here the two are one.
    def _get_c_value(self) -> Self:
        return self

    _ortvalue = property(_get_c_value)


class OrtValueVector(list[OrtValue]):
    def push_back(self, value: Any, is_bool_tensor: bool = False) -> None:
        is_value = isinstance(value, OrtValue)
        self.append(value if is_value else OrtValue.from_dlpack(value, is_bool_tensor))

    def reserve(self, count: int) -> None:
        """A list grows as it needs to."""

    def element_type_at(self, index: int) -> int:
        return self[index].element_type()

    def dlpack_at(self, index: int) -> Any:
        return self[index].to_dlpack()

    def to_dlpacks(self, to_tensor: Any) -> list[Any]:
        return [to_tensor(value.to_dlpack()) if to_tensor else value.to_dlpack() for value in self]


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    if len(src) != len(dst):
        raise BadUse(f"there are {len(src)} tensors to copy, and {len(dst)} to copy them to")
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)


def contents_of(value: Any) -> Any:
    return value._contents if isinstance(value, OrtValue) else value


def array_at(address: int, shape: Iterable[int], element_type: Any) -> Array:
    """An array over the caller's memory, which the caller keeps alive."""
    sizes, dtype = _checked_shape(shape), dtype_of(element_type)
    if 0 in sizes:
        return np.empty(sizes, dtype)
    if not isinstance(address, int | np.integer) or address <= 0:
        raise BadUse(f"{address!r} is not the address of a buffer")
    return arrays.array_at(int(address), sizes, dtype)


def _checked_shape(shape: Iterable[int]) -> tuple[int, ...]:
    try:
        if min(sizes := tuple(map(operator.index, shape)), default=0) >= 0:
            return sizes
    except TypeError:
        pass
    raise BadUse(f"a shape is a list of sizes, not {shape!r}")


def _writable(array: Array) -> Array:
    """numpy takes an old capsule to be read-only, since it cannot say. ONNX Runtime does not."""

    class Writable:
        base = array
        __array_interface__ = array.__array_interface__ | {"data": (array.ctypes.data, False)}

    return np.asarray(Writable())


class _Capsule(NamedTuple):
    """numpy takes a capsule only from an object that makes one."""

    capsule: Any

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

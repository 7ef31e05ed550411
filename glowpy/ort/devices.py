"""Devices and their memory. Others than the CPU can be named, but not used."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from glowpy import ort
from glowpy.ort.enums import (
    OrtAllocatorType,
    OrtDeviceMemoryType,
    OrtHardwareDeviceType,
    OrtMemoryInfoDeviceType,
    OrtMemType,
)
from glowpy.ort.errors import BadUse, BadValue
from glowpy.ort.providers import CPU

_TYPES = {"cpu": 0, "cuda": 1, "gpu": 1, "webgpu": 1, "fpga": 2, "cann": 3, "npu": 3, "dml": 4}


def get_ort_device_type(device_type: str) -> int:
    if device_type not in _TYPES:
        raise BadValue(f"unknown device type {device_type!r}", hint="glowpy runs on 'cpu'")
    return _TYPES[device_type]


def check_cpu(device: str | OrtDevice, where: object = None) -> None:
    is_named = isinstance(device, str)
    if device.lower() != "cpu" if isinstance(device, str) else device.device_type() != 0:
        problem = f"glowpy has no memory on {repr(device) if is_named else 'that device'}"
        raise BadUse(problem, where, "keep the tensor on 'cpu'")


class OrtDevice:
    def __init__(self, device_type: int, mem_type: int, *vendor_and_id: int) -> None:
        """The vendor's number may be left out."""
        self._type, self._memory = device_type, mem_type
        self._vendor, self._id = (0, 0, *vendor_and_id)[-2:]

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        return OrtDevice(get_ort_device_type(ort_device_name), 0, max(vendor_id, 0), device_id)

    @staticmethod
    def default_memory() -> int:
        return OrtDeviceMemoryType.DEFAULT.value

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return self._type

    def device_vendor_id(self) -> int:
        return self._vendor

    def device_mem_type(self) -> int:
        return self._memory

    vendor_id, mem_type = device_vendor_id, device_mem_type


for _name, _number in _TYPES.items():  # As in OrtDevice.cpu().
    setattr(OrtDevice, _name, staticmethod(lambda number=_number: number))


class OrtMemoryInfo:
    def __init__(
        self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType
    ) -> None:
        self.name, self.allocator_type = name, allocator_type
        self.device_id, self.mem_type = device_id, mem_type
        self.device_vendor_id, self.device_mem_type = 0, OrtDeviceMemoryType.DEFAULT

    @staticmethod
    def create_v2(
        name: str,
        device_type: OrtMemoryInfoDeviceType,
        vendor_id: int,
        device_id: int,
        device_mem_type: OrtDeviceMemoryType,
        alignment: int,
        allocator_type: OrtAllocatorType,
    ) -> OrtMemoryInfo:
        info = OrtMemoryInfo(name, allocator_type, device_id, OrtMemType.DEFAULT)
        info.device_vendor_id, info.device_mem_type = vendor_id, device_mem_type
        return info


def cpu_memory() -> OrtMemoryInfo:
    return OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    """It changes nothing, since each plan has an arena of its own."""

    max_mem = 0
    arena_extend_strategy = initial_chunk_size_bytes = max_dead_bytes_per_chunk = -1
    initial_growth_chunk_size_bytes = max_power_of_two_extend_bytes = -1

    def __init__(self, *settings: Any) -> None:
        """Takes a dict of them, or the first four in order."""
        is_named = len(settings) == 1 and isinstance(settings[0], Mapping)
        names = "max_mem arena_extend_strategy initial_chunk_size_bytes max_dead_bytes_per_chunk"
        vars(self).update(settings[0] if is_named else zip(names.split(), settings, strict=False))


class OrtHardwareDevice(NamedTuple):
    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: Mapping[str, str] = {}


class OrtEpDevice:
    """A provider on a device."""

    def __init__(self) -> None:
        self.ep_name, self.ep_vendor, self.device = CPU, "glowpy", OrtHardwareDevice()
        self.ep_metadata, self.ep_options = {"version": ort.__version__}, dict[str, str]()

    def memory_info(self, memory_type: OrtDeviceMemoryType, /) -> OrtMemoryInfo:
        return cpu_memory()

    def create_sync_stream(self) -> None:
        raise BadUse("the CPU has no streams")


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]

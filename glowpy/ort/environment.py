"""The settings and questions that concern the whole process."""

from __future__ import annotations

import warnings
from typing import Any

import glowpy
from glowpy import ort
from glowpy.ort.providers import CPU
from glowpy.runtime.seeding import set_default_seed

_OTHER_PROVIDERS = (
    "Tensorrt CUDA MIGraphX OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js CoreML Dml Rknpu WebNN "
    "WebGpu Xnnpack CANN Azure"
)
_shared_threads = 0


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    """The names that ONNX Runtime knows, against which libraries check their users' choices."""
    return [*(f"{name}ExecutionProvider" for name in _OTHER_PROVIDERS.split()), CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return ort.__version__


def get_build_info() -> str:
    return f"glowpy {glowpy.__version__}, with the interface of ONNX Runtime {ort.__version__}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def set_seed(seed: int, /) -> None:
    """Seed the random operators that have no seed of their own, in models loaded later."""
    set_default_seed(int(seed))


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """Set the thread count of the sessions whose `use_per_session_threads` is off."""
    global _shared_threads
    _shared_threads = intra_op_num_threads


def shared_threads() -> int:
    return _shared_threads


def register_execution_provider_library(name: str, path: str, /) -> None:
    warnings.warn(f"glowpy runs on the CPU, and ignores the provider {name}", stacklevel=2)


def _without_effect(*arguments: Any, **options: Any) -> None:
    """glowpy has no log, telemetry, allocators or CUDA libraries for this to act on."""


create_and_register_allocator = create_and_register_allocator_v2 = _without_effect
disable_telemetry_events = enable_telemetry_events = _without_effect
preload_dlls = unregister_execution_provider_library = _without_effect
set_default_logger_callback = _without_effect
set_default_logger_severity = set_default_logger_verbosity = _without_effect

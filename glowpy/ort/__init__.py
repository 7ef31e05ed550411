"""ONNX Runtime's Python interface for the CPU. After `install()`, `import onnxruntime` gives it."""

# ruff: noqa: F403

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glowpy.ort.devices import *
    from glowpy.ort.enums import *
    from glowpy.ort.environment import *
    from glowpy.ort.installing import *
    from glowpy.ort.io_binding import *
    from glowpy.ort.metadata import *
    from glowpy.ort.options import *
    from glowpy.ort.session import *
    from glowpy.ort.values import *

__version__ = version = "1.32.0"
"""The version of ONNX Runtime whose interface this is."""
package_name, cuda_version = "onnxruntime", ""

# Each module is loaded on first use, so that a session starts with no more than it needs.
_NAMES = {
    "devices": "OrtArenaCfg OrtDevice OrtEpDevice OrtHardwareDevice OrtMemoryInfo get_ep_devices",
    "enums": "ExecutionMode ExecutionOrder GraphOptimizationLevel OrtAllocatorType "
    "OrtDeviceMemoryType OrtDeviceVendorId OrtExecutionProviderDevicePolicy "
    "OrtHardwareDeviceType OrtMemType OrtMemoryInfoDeviceType",
    "environment": "create_and_register_allocator create_and_register_allocator_v2 "
    "disable_telemetry_events enable_telemetry_events get_all_providers get_available_providers "
    "get_build_info get_device get_version_string has_collective_ops preload_dlls print_debug_info "
    "register_execution_provider_library set_default_logger_callback set_default_logger_severity "
    "set_default_logger_verbosity set_global_thread_pool_sizes set_seed "
    "unregister_execution_provider_library",
    "installing": "install",
    "io_binding": "IOBinding SessionIOBinding",
    "metadata": "ModelMetadata NodeArg",
    "options": "RunOptions SessionOptions",
    "session": "InferenceSession",
    "values": "OrtValue copy_tensors",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

# What is specific to ONNX Runtime's files and devices. These can be imported, but not used.
_REFUSED = (  # noqa: SIM905
    "AdapterFormat LoraAdapter ModelCompiler ModelPackage ModelPackageComponentContext "
    "ModelPackageContext ModelPackageOptions ModelPackageWriteMode OrtCompileApiFlags "
    "OrtEpAssignedNode OrtEpAssignedSubgraph OrtEpContextData OrtEpContextDataBuffer "
    "OrtExternalInitializerInfo OrtSparseFormat OrtSyncStream SparseTensor"
).split()
_TOOLS = ("backend", "datasets", "quantization", "tools", "transformers")

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        found = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    elif name in _REFUSED:
        found = import_module(f"{__name__}.refusals").refusal(name)
    elif name == "capi":
        found = import_module(f"{__name__}.capi")
    elif name in _TOOLS and sys.modules.get(package_name) is sys.modules[__name__]:
        # `from onnxruntime import tools` would look under this module's own name.
        found = import_module(f"{__name__}.installing").tool(name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_REFUSED, "capi"})


def _offers(name: str) -> bool:
    """Whether ONNX Runtime has this name. This imports nothing."""
    return name in _HOMES or name in _REFUSED or name == "capi"

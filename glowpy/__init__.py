"""A neural-network compiler for the CPU that is Python all the way down to its vector kernels."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glowpy.errors import GlowError

if TYPE_CHECKING:
    from glowpy import graph, importer, ir, ort, quantization, tools, training
    from glowpy.api import compile, load
    from glowpy.bundles.bundling import bundle
    from glowpy.ir.hooks import external_function, set_instrument_hook
    from glowpy.model import Model
    from glowpy.ort.enums import ExecutionMode, GraphOptimizationLevel
    from glowpy.ort.environment import get_available_providers
    from glowpy.ort.options import SessionOptions
    from glowpy.ort.session import InferenceSession
    from glowpy.runtime.state import State

__version__ = "0.2.0"

__all__ = [
    "ExecutionMode",
    "GlowError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "SessionOptions",
    "State",
    "__version__",
    "bundle",
    "compile",
    "external_function",
    "get_available_providers",
    "graph",
    "importer",
    "ir",
    "load",
    "ort",
    "quantization",
    "set_instrument_hook",
    "tools",
    "training",
]

# Loaded on first use, so that `glowpy --help` answers at once. The other names are packages.
_HOMES = {
    "compile": "api",
    "load": "api",
    "bundle": "bundles.bundling",
    "Model": "model",
    "State": "runtime.state",
    "external_function": "ir.hooks",
    "set_instrument_hook": "ir.hooks",
}


def __getattr__(name: str) -> Any:
    # All of ONNX Runtime's names are here too, for `import glowpy as ort`.
    if name not in _HOMES and (interface := import_module("glowpy.ort"))._offers(name):
        return getattr(interface, name)
    if name not in __all__:
        raise AttributeError(f"module 'glowpy' has no attribute {name!r}")
    module = import_module(f"glowpy.{_HOMES.get(name, name)}")
    globals()[name] = found = getattr(module, name) if name in _HOMES else module
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

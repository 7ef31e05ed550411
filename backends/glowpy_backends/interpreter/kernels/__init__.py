"""The kernels, one module per family. They are written to be read: speed belongs to `cpu`.

A kernel may call plain functions, and raise with a constant message. It must not allocate, or its
object code could not be loaded without importing numba.
"""

import importlib
import pkgutil
from functools import cache


@cache
def register_usual() -> frozenset[type]:
    """Returns the instructions that this has registered every kernel and expansion of."""
    from glowpy_backends.interpreter.kernels.usual import INSTRUCTIONS

    return INSTRUCTIONS


@cache
def register_all() -> None:
    register_usual()
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")

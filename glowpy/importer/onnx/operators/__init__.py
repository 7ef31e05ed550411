"""One importer per ONNX operator, by family. Each composes instructions that already exist."""

import importlib
import pkgutil
from functools import cache


@cache
def register_usual() -> frozenset[str]:
    """Import the common families, and return the operators that are now fully registered."""
    from glowpy.importer.onnx.operators.usual import OP_TYPES

    return OP_TYPES


@cache
def register_all() -> None:
    register_usual()
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")

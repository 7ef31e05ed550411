"""Puts `glowpy.ort` in the place of the `onnxruntime` package."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType

from glowpy import ort

STAND_IN = os.path.join(os.path.dirname(__file__), "stand-in")  # noqa: PTH118, PTH120
"""A folder that looks like an installed ONNX Runtime, to package checks and to child processes."""


def install() -> None:
    """From now on `import onnxruntime` gives `glowpy.ort`, also in `multiprocessing`'s children.

    Call it before importing the library that uses ONNX Runtime.
    """
    name = ort.package_name
    if (earlier := sys.modules.get(name)) is ort:
        return
    if earlier is not None:
        problem = f"{name} was imported before ort.install(), and whatever imported it keeps it"
        warnings.warn(f"{problem}: call install() first", stacklevel=2)
    for module in [each for each in sys.modules if each.startswith(f"{name}.")]:
        del sys.modules[module]
    sys.modules[name] = ort
    sys.meta_path.insert(0, _Finder())
    if STAND_IN not in sys.path:
        sys.path.insert(1, STAND_IN)  # Programs take the first entry for their own folder.


def tool(name: str) -> ModuleType:
    """One of ONNX Runtime's subpackages, as an attribute."""
    if find_spec(whole := f"{ort.package_name}.{name}") is None:
        raise AttributeError(f"{whole} is part of ONNX Runtime, which is not installed")
    return import_module(whole)


class _Finder:
    """Finds the modules under `onnxruntime`.

    Its tools, such as the quantizer, are Python programs above the interface. If they are
    installed they are used, and their sessions are glowpy's.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != ort.package_name or not inner:
            return None
        if inner.partition(".")[0] in ort._TOOLS and (folders := _original_folders()):
            return PathFinder.find_spec(name, path if "." in inner else folders)
        if (ours := find_spec(f"{ort.__name__}.{inner}")) is None:
            return None
        spec = ModuleSpec(name, self, origin=ours.origin, loader_state=ours.name)  # type: ignore[arg-type]
        spec.submodule_search_locations = ours.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Both names lead to one module, so that there is one of each class."""
        assert module.__spec__ is not None
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)


def _original_folders() -> Sequence[str]:
    """The folders of the real package, if it is installed."""
    spec = PathFinder.find_spec(ort.package_name, [each for each in sys.path if each != STAND_IN])
    # Uninstalling can leave an empty folder, which has no origin.
    return (spec.submodule_search_locations or ()) if spec and spec.origin else ()

"""Compiled kernels, shared within the process and kept on disk between processes."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from weakref import WeakValueDictionary

import llvmlite.binding

from glowpy.codegen import native
from glowpy.codegen.cache_folder import read_entry, write_entry
from glowpy.codegen.native import NativeCode, ObjectFile
from glowpy.support.forking import fork_safe
from glowpy.support.interrupts import postponing_ctrl_c

_loaded: WeakValueDictionary[str, NativeCode] = WeakValueDictionary()
# The linker and numba's tables are shared, so threads take turns.
_turn = fork_safe(threading.RLock())
# Any thread that drops a kernel takes llvmlite's own lock.
fork_safe(llvmlite.binding.ffi.lib._lock._lock)


def cached_code(
    description: str,
    compile: Callable[[], ObjectFile],
    load: Callable[[ObjectFile], NativeCode] = NativeCode,
) -> NativeCode:
    """The code that `compile` makes. `description` must hold everything that it depends on."""
    compiler = f"{llvmlite.__version__} {source_digest(native)}"
    key = hashlib.sha256(f"{compiler}\n{description}".encode()).hexdigest()
    with _turn:
        if (code := _loaded.get(key)) is None:
            if (entry := read_entry(key)) is None:
                # LLVM calls back into Python, where an exception is printed and forgotten.
                with postponing_ctrl_c():
                    write_entry(key, entry := _encoded(compile()))
            _loaded[key] = code = load(_decoded(entry))
    return code


@cache
def source_digest(module: ModuleType) -> str:
    """A hash of the module's source, or of all the modules in a package."""
    assert module.__file__ is not None
    file = Path(module.__file__)
    files = sorted(file.parent.glob("*.py")) if file.stem == "__init__" else [file]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()


def _encoded(object_file: ObjectFile) -> bytes:
    """A line that lists its imports, and then its image."""
    return json.dumps(object_file.imports).encode() + b"\n" + object_file.image


def _decoded(entry: bytes) -> ObjectFile:
    imports, _, image = entry.partition(b"\n")
    return ObjectFile(image, tuple(json.loads(imports)))

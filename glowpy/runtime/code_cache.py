"""Compiled kernels, shared within the process and kept on disk between processes."""

from __future__ import annotations

import hashlib
import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from weakref import WeakValueDictionary

import llvmlite
import platformdirs

from glowpy.errors import GlowError
from glowpy.files import replacing
from glowpy.runtime import native
from glowpy.runtime.native import NativeCode, ObjectFile

_DIGEST_BYTES = hashlib.sha256().digest_size
_loaded: WeakValueDictionary[str, NativeCode] = WeakValueDictionary()
# The linker and numba's tables are shared, so threads take turns, and a fork waits for its own.
_turn = threading.RLock()
os.register_at_fork(
    before=_turn.acquire, after_in_parent=_turn.release, after_in_child=_turn.release
)


def cache_folder() -> Path:
    chosen = os.environ.get("GLOWPY_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("glowpy")


def entry_sizes() -> dict[Path, int]:
    """Only the files that glowpy has named, since a user may choose a folder that holds others."""
    sizes = {}
    for path in cache_folder().glob("[0-9a-f]" * 2 * _DIGEST_BYTES + ".kernel"):
        with suppress(FileNotFoundError):  # Another process may be clearing it.
            sizes[path] = path.stat().st_size
    return sizes


def clear_cache() -> int:
    """Returns how many kernels there were. Those that a process has loaded go on working."""
    entries = entry_sizes()
    for path in entries:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise GlowError(f"cannot delete the file: {error.strerror}", path) from error
    return len(entries)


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
            path = cache_folder() / f"{key}.kernel"
            if (object_file := _read(path)) is None:
                object_file = compile()
                _write(path, object_file)
            _loaded[key] = code = load(object_file)
    return code


@cache
def source_digest(module: ModuleType) -> str:
    """A hash of the module's source, or of all the modules in a package."""
    assert module.__file__ is not None
    file = Path(module.__file__)
    files = sorted(file.parent.glob("*.py")) if file.stem == "__init__" else [file]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()


def _read(path: Path) -> ObjectFile | None:
    """An entry is its checksum, a line that lists its imports, and the object file."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    checksum, body = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    if checksum != _checksum(path, body):
        return None
    imports, _, image = body.partition(b"\n")
    return ObjectFile(image, tuple(json.loads(imports)))


def _write(path: Path, object_file: ObjectFile) -> None:
    body = json.dumps(object_file.imports).encode() + b"\n" + object_file.image
    with suppress(OSError, GlowError):  # Without a cache the run is only slower.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(_checksum(path, body) + body)

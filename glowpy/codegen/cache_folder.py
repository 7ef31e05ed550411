"""The folder of compiled kernels, which any number of processes share without locks."""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from glowpy.errors import GlowError
from glowpy.support.files import PARTIAL_FILES, replacing

_DIGEST_BYTES = hashlib.sha256().digest_size
# Only the files that glowpy has named, since a user may choose a folder that holds others.
_ENTRIES = "[0-9a-f]" * 2 * _DIGEST_BYTES + ".kernel"
_DEFAULT_MEGABYTES = 256
_KEPT_SHARE, _TRIMS_PER_FILLING = 0.75, 64
_ABANDONED_SECONDS = 3600


def cache_folder() -> Path:
    chosen = os.environ.get("GLOWPY_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("glowpy")


def read_entry(key: str) -> bytes | None:
    """What was written under this SHA-256 digest, unless it is absent or damaged."""
    path = _path_of(key)
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)  # What was used last is trimmed last.
    checksum, body = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return body if checksum == _checksum(path, body) else None


def write_entry(key: str, body: bytes) -> None:
    path, limit = _path_of(key), _most_bytes()
    entry = _checksum(path, body) + body
    with suppress(OSError, GlowError):  # Without a cache the run is only slower.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(entry)
    # Listing the folder is slow, and no process knows what the others have written. So each entry
    # draws a lot by its size. The odds that the spare quarter fills without a trim are e^-16.
    if int(key, 16) % (limit // _TRIMS_PER_FILLING + 1) < len(entry):
        _trim(int(limit * _KEPT_SHARE))


def entry_sizes() -> dict[Path, int]:
    return {path: status.st_size for path, status in _listed(_ENTRIES).items()}


def clear_cache() -> int:
    """Returns how many kernels there were. Those that a process has loaded go on working."""
    entries = _listed(_ENTRIES)
    for path in [*entries, *_abandoned()]:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise GlowError(f"cannot delete the file: {error.strerror}", path) from error
    return len(entries)


def _most_bytes() -> int:
    chosen = os.environ.get("GLOWPY_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not chosen.isdecimal():
        raise GlowError(f"GLOWPY_CACHE_MB must be a whole number of megabytes, not {chosen!r}")
    return int(chosen) * 10**6


def _trim(room: int) -> None:
    entries, unwanted = _listed(_ENTRIES), _abandoned()
    for path in sorted(entries, key=lambda path: -entries[path].st_mtime_ns):
        room -= entries[path].st_size
        if room < 0:
            unwanted.append(path)
    for path in unwanted:
        with suppress(OSError):
            path.unlink()


def _abandoned() -> list[Path]:
    """What processes left behind that were killed as they wrote."""
    latest = time.time() - _ABANDONED_SECONDS
    return [path for path, status in _listed(PARTIAL_FILES).items() if status.st_mtime < latest]


def _listed(pattern: str) -> dict[Path, os.stat_result]:
    found = {}
    with suppress(OSError):
        for path in cache_folder().glob(pattern):
            with suppress(FileNotFoundError):  # Another process may be deleting it.
                found[path] = path.stat()
    return found


def _path_of(key: str) -> Path:
    return cache_folder() / f"{key}.kernel"


def _checksum(path: Path, body: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + body).digest()

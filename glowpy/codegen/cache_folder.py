"""The cache folder, which any number of processes share without locks.

A file appears whole or not at all, and is never written again. Whatever goes wrong with one only
makes it count as absent.
"""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128

from glowpy.errors import GlowError
from glowpy.support.environment import cache_folder, kernel_budget, plan_budget
from glowpy.support.files import PARTIAL_FILES, replacing

_CHECKSUM_BYTES = 16
_KEPT_SHARE, _TRIMS_PER_FILLING = 0.75, 64
_ABANDONED_SECONDS = 3600


class Store:
    """Files that share a budget. Each is named by a hexadecimal key and one of the suffixes."""

    def __init__(self, budget: Callable[[], int], *suffixes: str) -> None:
        self.budget = budget
        self._suffix = suffixes[0]
        # Only the files that glowpy has named, since a user may choose a folder that holds others.
        self._pattern = rf"([0-9a-f]{{32}}){{1,2}}\.({'|'.join(suffixes)})"

    def path(self, key: str, suffix: str | None = None) -> Path:
        return cache_folder() / f"{key}.{suffix or self._suffix}"

    def read(self, key: str, suffix: str | None = None) -> bytes | None:
        """What was written under this key, unless it is absent or damaged."""
        path = self.path(key, suffix)
        try:
            entry = path.read_bytes()
        except OSError:
            return None
        mark_used(path)
        checksum, body = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        return body if checksum == _checksum(key, body) else None

    def write(self, key: str, body: bytes, suffix: str | None = None) -> bool:
        return self.write_file(self.path(key, suffix), [_checksum(key, body), body])

    def write_file(
        self, path: Path, pieces: Iterable[bytes | memoryview], yielding: bool = False
    ) -> bool:
        """False if the budget or the disk has no room, in which case runs are only slower."""
        pieces, budget = list(pieces), self.budget()
        size, room = sum(map(len, pieces)), int(budget * _KEPT_SHARE)
        if size > room:
            return False
        # Listing the folder is slow, and no process knows what the others have written. So each
        # file draws a lot by its size. The odds that the spare quarter fills untrimmed are e^-16.
        if int(path.stem, 16) % (budget // _TRIMS_PER_FILLING + 1) < size:
            self._trim(room - size)
        with suppress(OSError, GlowError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The program has other uses for the last of the disk.
            if 2 * size <= shutil.disk_usage(path.parent).free:
                with replacing(path, yielding=yielding) as file:
                    file.writelines(pieces)
                return True
        return False

    def sizes(self) -> dict[Path, int]:
        return {path: status.st_size for path, status in _listed(self._pattern).items()}

    def clear(self) -> None:
        """What a process has loaded goes on working."""
        for path in [*self.sizes(), *_abandoned()]:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise GlowError(f"cannot delete the file: {error.strerror}", path) from error

    def _trim(self, room: int) -> None:
        files, unwanted = _listed(self._pattern), _abandoned()
        for path in sorted(files, key=lambda path: -files[path].st_atime_ns):
            room -= files[path].st_size
            if room < 0:
                unwanted.append(path)
        for path in unwanted:
            with suppress(OSError):
                path.unlink()


KERNELS = Store(kernel_budget, "kernel")
PLANS = Store(plan_budget, "plan", "index", "weights")


def mark_used(path: Path) -> None:
    """What was used last is trimmed last. The time of writing stays, for those who watch it."""
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


def _abandoned() -> list[Path]:
    """What processes left behind that were killed as they wrote."""
    latest = time.time() - _ABANDONED_SECONDS
    return [path for path, status in _listed(PARTIAL_FILES).items() if status.st_mtime < latest]


def _listed(pattern: str) -> dict[Path, os.stat_result]:
    found = {}
    with suppress(OSError):
        for path in cache_folder().iterdir():
            with suppress(FileNotFoundError):  # Another process may be deleting it.
                if re.fullmatch(pattern, path.name):
                    found[path] = path.stat()
    return found


def _checksum(key: str, body: bytes) -> bytes:
    digest = xxh3_128(key.encode())
    digest.update(body)
    return digest.digest()

"""Packed weights in the cache, which processes map and so share.

A file is only the arrays' bytes, and is named after them. A plan lists where its own lie, with a
digest of each, so specialisations that pack a weight alike store it once.
"""

from __future__ import annotations

import math
import mmap
import os
import weakref
from collections.abc import Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_hexdigest

from glowpy.codegen.cache_folder import PLANS
from glowpy.support import mapped_files
from glowpy.support.arrays import Array, aligned_empty
from glowpy.support.system import open_for_mapping, release_pages

_open_files: weakref.WeakValueDictionary[Path, WeightFile] = weakref.WeakValueDictionary()


class StoredArray(NamedTuple):
    file: str
    offset: int
    digest: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class WeightFile:
    """A weight file, mapped if it is large and otherwise read. It survives being deleted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.spans: dict[str, slice] = {}
        """Where each verified array lies, by its digest."""
        with open_for_mapping(path) as file:
            status = os.fstat(file.fileno())
            self._stamp = status.st_size, status.st_ctime_ns
            self.is_mapped = status.st_size >= mapped_files.SMALLEST_MAPPED_BYTES
            if self.is_mapped:
                self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                self.data: Array = np.ndarray(len(self._mapping), np.uint8, self._mapping)
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor).atexit = False
            else:
                self.data = aligned_empty([status.st_size], np.uint8)
                file.readinto(self.data.data)
                self.data.flags.writeable = False
        _open_files[path] = self

    def is_intact(self) -> bool:
        """Whether a mapped file still has its contents. Only another program could change them."""
        if not self.is_mapped:
            return True
        status = os.fstat(self._descriptor)
        if (stamp := (status.st_size, status.st_ctime_ns)) != self._stamp:
            # Deleting the file moves its time too, so the contents decide.
            spans = list(self.spans.items())
            if status.st_size != self.data.size or not all(starmap(self._holds, spans)):
                return False
            self._stamp = stamp
        return True

    def array(self, stored: StoredArray) -> Array | None:
        """The stored array, verified by its digest. None if the file does not hold it."""
        nbytes = stored.dtype.itemsize * math.prod(stored.shape)
        span = slice(stored.offset, stored.offset + nbytes)
        if self.spans.get(stored.digest) != span and not self._holds(stored.digest, span):
            return None
        self.spans[stored.digest] = span
        return self.data[span].view(stored.dtype).reshape(stored.shape)

    def _holds(self, digest: str, span: slice) -> bool:
        found = xxh3_128_hexdigest(self.data[span].data)
        if self.is_mapped:
            release_pages(self._mapping)  # A constant that serves only rare inputs needs no memory.
        return found == digest


def load_arrays(
    stored: Sequence[Array | StoredArray],
) -> tuple[list[Array], list[WeightFile]] | None:
    """The arrays and their files, or None if one is missing or damaged."""
    names = {each.file for each in stored if isinstance(each, StoredArray)}
    files = {name: file for name in names if (file := open_file(PLANS.path(name, "weights")))}
    if files.keys() != names:
        return None
    arrays = []
    for each in stored:
        if not isinstance(each, StoredArray):
            arrays.append(mapped_files.aligned_copy(each))
        elif (array := files[each.file].array(each)) is None:
            _open_files.pop(files[each.file].path, None)
            return None
        else:
            arrays.append(array)
    return arrays, list(files.values())


def reusable_files() -> list[WeightFile]:
    """The open weight files that are still in the cache, and intact."""
    files = list(_open_files.values())
    listed = (file for file in files if file.path == PLANS.path(file.path.stem, "weights"))
    return [file for file in listed if file.is_intact() and os.access(file.path, os.R_OK)]


def open_file(path: Path, reuse: bool = True) -> WeightFile | None:
    try:
        if not (reuse and (file := _open_files.get(path)) and file.is_intact()):
            file = WeightFile(path)
    except (OSError, ValueError):
        return None
    # Touching the file itself would have every process that maps it verify it again.
    with suppress(OSError):
        path.with_suffix(".used").touch()
    return file

"""Packed weights in the cache, which processes map and so share.

A file is only the arrays' bytes, and is named after them. A plan lists where its own lie, with a
digest of each, so specialisations that pack a weight alike store it once.
"""

from __future__ import annotations

import math
import mmap
import os
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_hexdigest

from glowpy.codegen.cache_folder import PLANS, mark_used
from glowpy.support import mapped_files
from glowpy.support.arrays import ALIGNMENT, Array, aligned_empty, bytes_of
from glowpy.support.digests import digest_of

# A smaller array stays in its plan's entry.
_SMALLEST_SHARED_BYTES = 16 << 10

_open_files: weakref.WeakValueDictionary[Path, WeightFile] = weakref.WeakValueDictionary()


class StoredArray(NamedTuple):
    file: str
    offset: int
    digest: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class WeightFile:
    """It is mapped if it is large, and otherwise read. Either way it outlives being deleted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offsets: dict[str, int] = {}
        """Of the arrays that are known to be sound, by their digests."""
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            self._stamp = status.st_size, status.st_mtime_ns
            self.is_mapped = status.st_size >= mapped_files.SMALLEST_MAPPED_BYTES
            if self.is_mapped:
                self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                self._data: Array = np.ndarray(len(self._mapping), np.uint8, self._mapping)
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor).atexit = False
            else:
                self._data = aligned_empty([status.st_size], np.uint8)
                file.readinto(self._data.data)
                self._data.flags.writeable = False
        _open_files[path] = self

    def is_intact(self) -> bool:
        """glowpy never writes to a file again, but anything else that did would reach a mapping."""
        if not self.is_mapped:
            return True
        status = os.fstat(self._descriptor)
        return (status.st_size, status.st_mtime_ns) == self._stamp

    def array(self, stored: StoredArray) -> Array | None:
        """None if the file does not hold it."""
        nbytes = stored.dtype.itemsize * math.prod(stored.shape)
        data = self._data[stored.offset : stored.offset + nbytes]
        if self.offsets.get(stored.digest) != stored.offset:
            if xxh3_128_hexdigest(data.data) != stored.digest:
                return None
            self.offsets[stored.digest] = stored.offset
        return data.view(stored.dtype).reshape(stored.shape)

    def holds(self, arrays: Mapping[str, Array], offsets: Mapping[str, int]) -> bool:
        """It gives the pages back, since the caller has the same weights in memory still."""
        for digest, data in arrays.items():
            stored = StoredArray(self.path.stem, offsets[digest], digest, data.dtype, data.shape)
            if self.array(stored) is None:
                return False
            if self.is_mapped:
                with suppress(OSError):
                    self._mapping.madvise(mmap.MADV_DONTNEED)
        return True


def store_arrays(
    arrays: Sequence[Array],
) -> tuple[list[Array | StoredArray], list[WeightFile]] | None:
    """What stands for each array in a plan's entry, and the files. None if there is no room."""
    large = {n: bytes_of(a) for n, a in enumerate(arrays) if a.nbytes >= _SMALLEST_SHARED_BYTES}
    digests = {number: xxh3_128_hexdigest(data.data) for number, data in large.items()}
    homes = {digest: file for file in _reusable_files() for digest in list(file.offsets)}
    if novel := {digests[n]: data for n, data in large.items() if digests[n] not in homes}:
        if (file := _file_holding(novel)) is None:
            return None
        homes |= dict.fromkeys(novel, file)
    stored: list[Array | StoredArray] = list(arrays)
    for number, digest in digests.items():
        array, home = arrays[number], homes[digest]
        offset = home.offsets[digest]
        stored[number] = StoredArray(home.path.stem, offset, digest, array.dtype, array.shape)
    return stored, list({homes[digest] for digest in digests.values()})


def load_arrays(
    stored: Sequence[Array | StoredArray],
) -> tuple[list[Array], list[WeightFile]] | None:
    """The arrays and their files, or None if one is missing or damaged."""
    names = {each.file for each in stored if isinstance(each, StoredArray)}
    files = {name: file for name in names if (file := _opened(PLANS.path(name, "weights")))}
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


def _reusable_files() -> list[WeightFile]:
    """Those that another process would find too."""
    files = list(_open_files.values())
    listed = (file for file in files if file.path == PLANS.path(file.path.stem, "weights"))
    return [file for file in listed if file.is_intact() and os.access(file.path, os.R_OK)]


def _opened(path: Path) -> WeightFile | None:
    mark_used(path)
    if (file := _open_files.get(path)) and file.is_intact():
        return file
    try:
        return WeightFile(path)
    except (OSError, ValueError):
        return None


def _file_holding(arrays: Mapping[str, Array]) -> WeightFile | None:
    """Of several processes that write it at once, all go on with the first one's."""
    offsets, pieces, size = {}, list[bytes | memoryview](), 0
    for digest, data in arrays.items():
        offsets[digest], padding = size, bytes(-data.size % ALIGNMENT)
        pieces += data.data, padding
        size += data.size + len(padding)
    path = PLANS.path(digest_of(*arrays), "weights")
    _open_files.pop(path, None)
    if (file := _opened(path)) and file.holds(arrays, offsets):
        return file
    _open_files.pop(path, None)
    is_damaged = file is not None
    if not PLANS.write_file(path, pieces, yielding=not is_damaged) or not (file := _opened(path)):
        return None
    file.offsets.update(offsets)
    return file

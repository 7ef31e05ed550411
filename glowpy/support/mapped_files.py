"""Files as read-only arrays, whose pages take memory only while they are being read.

Any view of such an array leads back to its file, so it can be passed around like any other array.
"""

from __future__ import annotations

import mmap
import os
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import numpy as np
from xxhash import xxh3_128

from glowpy.errors import GlowError
from glowpy.support.arrays import Array, aligned_empty, bytes_of, owner
from glowpy.support.files import read_bytes
from glowpy.support.system import CAN_REPLACE_MAPPED_FILES, release_pages

Serialized: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
SERIALIZED = (str, os.PathLike, bytes, bytearray, memoryview)

# A smaller file is read, which costs little and leaves nothing to go wrong if it is overwritten.
SMALLEST_MAPPED_BYTES = 16 << 20
_PIECE_BYTES = 8 << 20
# How often file systems advance their clocks. Some count only seconds.
_FINE_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9


class _Mapping(mmap.mmap):
    """A mapping that detects in-place writes. Deleting or replacing its file does no harm."""

    def watch(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = _settled(os.fstat(descriptor))
        self.digest = self._current_digest()

    def check_unchanged(self) -> None:
        """Raise if the contents changed. They are hashed again only if the file's times did."""
        status = os.fstat(self._descriptor)
        if (status.st_size, status.st_mtime_ns, status.st_ctime_ns) == self._stamp:
            return
        stamp = _settled(status)
        if status.st_size != len(self) or self._current_digest() != self.digest:
            problem = "the file was overwritten after the model was loaded from it"
            raise GlowError(problem, self._path, "load the model again")
        self._stamp = stamp

    def _current_digest(self) -> str:
        digest = xxh3_128()
        with memoryview(self) as contents:
            for start in range(0, len(self), _PIECE_BYTES):
                digest.update(contents[start : start + _PIECE_BYTES])
                release_pages(self)
        return digest.hexdigest()


def _settled(status: os.stat_result) -> tuple[int, int, int] | None:
    """A file's size and times, unless it changed so recently that a write might not move them."""
    tick = _FINE_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
    if abs(time.time_ns() - status.st_ctime_ns) < tick:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def contents_of(source: Serialized) -> tuple[Array, Path | None]:
    """The bytes that are given or named, and their file."""
    if isinstance(source, str | os.PathLike):
        return file_contents(Path(source)), Path(source)
    return np.frombuffer(bytes(source), np.uint8), None


def file_contents(path: Path) -> Array:
    """The file's bytes, mapped if they are many and that would keep nobody from replacing it."""
    with suppress(OSError):
        if CAN_REPLACE_MAPPED_FILES and path.stat().st_size >= SMALLEST_MAPPED_BYTES:
            with path.open("rb") as file:
                mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
                mapping.watch(path, file.fileno())
            return np.ndarray(len(mapping), np.uint8, mapping)
    return np.frombuffer(read_bytes(path), np.uint8)


def is_mapped(array: Array) -> bool:
    """Whether it lies in a file that `file_contents` opened."""
    return bool(_mappings_of([array]))


def check_unchanged(arrays: Iterable[Array]) -> None:
    """Reading a file that has changed would give wrong data, or end the process."""
    for mapping in _mappings_of(arrays):
        mapping.check_unchanged()


@contextmanager
def reading(*arrays: Array) -> Iterator[None]:
    """Check the arrays' files before and after the block, and then release their pages."""
    check_unchanged(arrays)
    yield
    for mapping in _mappings_of(arrays):
        mapping.check_unchanged()
        release_pages(mapping)


def in_pieces(array: Array) -> Iterator[Array]:
    """The array's bytes in order, with only one piece of a mapped file in memory at a time."""
    with reading(array):
        data = bytes_of(array)
    for start in range(0, data.size, _PIECE_BYTES):
        with reading(data):
            yield data[start : start + _PIECE_BYTES]


def contents_digest(array: Array) -> str:
    """A digest of the array's bytes. A whole mapped file's was computed as it was opened."""
    mapping: object = array.base
    if isinstance(mapping, _Mapping):
        return mapping.digest
    digest = xxh3_128()
    for piece in in_pieces(array):
        digest.update(piece.data)
    return digest.hexdigest()


def aligned_copy(array: Array) -> Array:
    copy = aligned_empty(array.shape, array.dtype)
    if is_mapped(array) and array.flags.c_contiguous:
        rest = bytes_of(copy)
        for piece in in_pieces(array):
            rest[: piece.size], rest = piece, rest[piece.size :]
    else:
        copy[...] = array
    return copy


def _mappings_of(arrays: Iterable[Array]) -> set[_Mapping]:
    bases: Iterator[object] = (owner(array).base for array in arrays)
    return {base for base in bases if isinstance(base, _Mapping)}

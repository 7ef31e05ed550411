"""Files as read-only arrays, whose pages take memory only while they are being read.

Any view of such an array leads back to its file, so it can be passed around like any other array.
"""

from __future__ import annotations

import mmap
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import numpy as np

from glowpy.errors import GlowError
from glowpy.support.arrays import Array, aligned_empty, bytes_of, owner
from glowpy.support.files import read_bytes

Serialized: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
SERIALIZED = (str, os.PathLike, bytes, bytearray, memoryview)

# A smaller file is read, which costs little and leaves nothing to go wrong if it is overwritten.
_SMALLEST_MAPPED_BYTES = 16 << 20
_PIECE_BYTES = 8 << 20


class _Mapping(mmap.mmap):
    """Outlives its file's being deleted or replaced. Only a write in place reaches it."""

    def watch(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._current_stamp()

    def check_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            problem = "the file was overwritten after the model was loaded from it"
            raise GlowError(problem, self._path, "load the model again")

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns


def contents_of(source: Serialized) -> tuple[Array, Path | None]:
    """The bytes that are given or named, and their file."""
    if isinstance(source, str | os.PathLike):
        return file_contents(Path(source)), Path(source)
    return np.frombuffer(bytes(source), np.uint8), None


def file_contents(path: Path) -> Array:
    """The file's bytes, mapped if they are many and the file system allows it."""
    with suppress(OSError):
        if path.stat().st_size >= _SMALLEST_MAPPED_BYTES:
            with path.open("rb") as file:
                mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
                mapping.watch(path, file.fileno())
            return np.ndarray(len(mapping), np.uint8, mapping)
    return np.frombuffer(read_bytes(path), np.uint8)


def is_mapped(array: Array) -> bool:
    return isinstance(owner(array).base, mmap.mmap)


def check_unchanged(arrays: Iterable[Array]) -> None:
    """Reading a file that has changed would give wrong data, or end the process."""
    for mapping in _mappings_of(arrays):
        mapping.check_unchanged()


@contextmanager
def reading(*arrays: Array) -> Iterator[None]:
    """Vouch for what is read from the arrays meanwhile, and then give their files' pages back."""
    check_unchanged(arrays)
    yield
    for mapping in _mappings_of(arrays):
        mapping.check_unchanged()
        with suppress(OSError):  # A process that has locked its pages keeps them.
            mapping.madvise(mmap.MADV_DONTNEED)


def in_pieces(array: Array) -> Iterator[Array]:
    """The array's bytes in order, with only one piece of a mapped file in memory at a time."""
    with reading(array):
        data = bytes_of(array)
    for start in range(0, data.size, _PIECE_BYTES):
        with reading(data):
            yield data[start : start + _PIECE_BYTES]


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

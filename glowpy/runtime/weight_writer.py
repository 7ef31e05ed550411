"""Puts a stage's constants into the cache, the large ones as soon as they are packed.

A packed weight goes to the file and is mapped from there, so its first copy can be freed at once.
Holding them all until the end would touch twice the memory, which is most of what packing costs.
"""

from __future__ import annotations

import errno
import mmap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np
from xxhash import xxh3_128, xxh3_128_hexdigest

from glowpy.codegen.cache_folder import PLANS, Draft
from glowpy.runtime.weight_files import StoredArray, WeightFile, open_file, reusable_files
from glowpy.support import mapped_files
from glowpy.support.arrays import ALIGNMENT, Array, bytes_of
from glowpy.support.context import setting
from glowpy.support.digests import digest_of

# A smaller array stays in its plan's entry.
_SMALLEST_SHARED_BYTES = 16 << 10

current_writer: ContextVar[WeightWriter | None] = ContextVar("current_writer", default=None)


@contextmanager
def writing_weights(is_wanted: bool) -> Iterator[WeightWriter]:
    """A writer, which within the block receives each packed weight if `is_wanted`."""
    with closing(WeightWriter()) as writer, setting(current_writer, writer if is_wanted else None):
        yield writer


class WeightWriter:
    def __init__(self) -> None:
        self._has_room = True
        self._homes = {digest: file for file in reusable_files() for digest in list(file.spans)}
        self._draft: Draft | None = None
        self._spans: dict[str, slice] = {}
        """Where each array lies in the draft file, by its digest."""
        self._mapping: mmap.mmap | bytes = b""
        self._offered_bytes = 0
        self._lent: dict[int, tuple[str, Array]] = {}

    def has_lent(self, array: Array) -> bool:
        """Whether `share` gave this array, which then lies in a file."""
        return id(array) in self._lent

    def share(self, array: Array) -> Array:
        """An equal array that is mapped from the cache, or else the array itself."""
        if array.nbytes < _SMALLEST_SHARED_BYTES:
            return array
        self._offered_bytes += array.nbytes
        digest = self._digest(array)
        with self._noting_no_room():
            if self._offered_bytes >= mapped_files.SMALLEST_MAPPED_BYTES:
                self._append(digest, array)
            if digest in self._homes or digest in self._spans:
                return self._lend(digest, array.shape, array.dtype)
        return array

    def share_parts(self, parts: Iterable[Array]) -> Array | None:
        """The parts joined along their first axis, without ever being in memory together."""
        with self._noting_no_room():
            draft, digest, rows = self._aligned_draft(), xxh3_128(), 0
            start = draft.size
            for part in parts:
                draft.append(data := bytes_of(part).data)
                digest.update(data)
                rows += len(part)
            self._offered_bytes += draft.size - start
            if (name := digest.hexdigest()) in self._homes or name in self._spans:
                draft.rewind(start)
            else:
                self._spans[name] = slice(start, draft.size)
            return self._lend(name, (rows, *part.shape[1:]), part.dtype)
        return None

    def finish(self, arrays: Sequence[Array]) -> list[Array | StoredArray] | None:
        """What stands for each array in a plan's entry. None if there is no room for them."""
        large = {n: a for n, a in enumerate(arrays) if a.nbytes >= _SMALLEST_SHARED_BYTES}
        digests = {number: self._digest(array) for number, array in large.items()}
        if novel := {digests[n]: a for n, a in large.items() if digests[n] not in self._homes}:
            if not self._has_room or (file := self._published(novel)) is None:
                return None
            self._homes |= dict.fromkeys(novel, file)
        stored: list[Array | StoredArray] = list(arrays)
        for number, digest in digests.items():
            array, home = arrays[number], self._homes[digest]
            offset = home.spans[digest].start
            stored[number] = StoredArray(home.path.stem, offset, digest, array.dtype, array.shape)
        return stored

    def close(self) -> None:
        if self._draft:
            self._draft.close()

    def _digest(self, array: Array) -> str:
        lent = self._lent.get(id(array))
        return lent[0] if lent else xxh3_128_hexdigest(bytes_of(array).data)

    def _lend(self, digest: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        if home := self._homes.get(digest):
            array: Array = np.ndarray(shape, dtype, home.data, home.spans[digest].start)
        else:
            array = np.ndarray(shape, dtype, self._mapped_draft(), self._spans[digest].start)
        self._lent[id(array)] = digest, array
        return array

    def _append(self, digest: str, array: Array) -> None:
        if digest not in self._spans and digest not in self._homes:
            (draft := self._aligned_draft()).append(bytes_of(array).data)
            self._spans[digest] = slice(draft.size - array.nbytes, draft.size)

    def _aligned_draft(self) -> Draft:
        if not self._has_room:
            raise OSError(errno.ENOSPC, "an earlier write failed")
        self._draft = draft = self._draft or Draft(PLANS)
        if padding := -draft.size % ALIGNMENT:
            draft.append(bytes(padding))
        return draft

    @contextmanager
    def _noting_no_room(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            self._has_room = False

    def _mapped_draft(self) -> mmap.mmap | bytes:
        """The draft, mapped. It is grown ahead of need, since each mapping costs a descriptor."""
        assert self._draft is not None
        if len(self._mapping) < self._draft.size:
            self._draft.file.truncate(4 * self._draft.size)
            self._mapping = mmap.mmap(self._draft.file.fileno(), 0, access=mmap.ACCESS_READ)
        return self._mapping

    def _published(self, arrays: dict[str, Array]) -> WeightFile | None:
        """Give the draft its name in the cache. If another process was first, use its file."""
        with suppress(OSError):
            for digest, array in arrays.items():
                self._append(digest, array)
            assert self._draft is not None
            path = PLANS.path(digest_of(*self._spans), "weights")
            expected = (
                StoredArray(path.stem, self._spans[digest].start, digest, array.dtype, array.shape)
                for digest, array in arrays.items()
            )
            earlier = open_file(path, reuse=False)
            if earlier and all(earlier.array(each) is not None for each in expected):
                return earlier
            del earlier  # Windows would not replace it while it is mapped.
            self._draft.publish(path)
            if file := open_file(path, reuse=False):
                file.spans.update(self._spans)
            return file
        return None

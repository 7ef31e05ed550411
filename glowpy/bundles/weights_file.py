"""The weights file as it is built: constants, tables and texts, each at an offset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from glowpy.bundles.runtime import layout
from glowpy.bundles.runtime.opening import CHECKSUM_FACTOR
from glowpy.codegen.primitives import WORD
from glowpy.support.arrays import ALIGNMENT, Array, bytes_of

MAGIC = b"glowbun\0"
VERSION = 1

_WORDS_PER_SUM = 1 << 16


def encoded(text: str) -> bytes:
    """UTF-8, in which a lone surrogate from a model's name is escaped."""
    return text.encode(errors="backslashreplace")


class InWeights(NamedTuple):
    """An address in the file."""

    offset: int


class WeightsFile:
    """Equal pieces are stored once. A constant is not copied until the file is written."""

    def __init__(self, variants: int) -> None:
        self._header = np.zeros(layout.FIRST_VARIANT + variants + 1, np.int64)
        self._header[layout.MAGIC] = int.from_bytes(MAGIC, "little")
        self._header[layout.VERSION] = VERSION
        self._pieces = {0: self._header.view(np.uint8)}
        self._offsets: dict[tuple[bytes, int], int] = {}
        self.size = self._header.nbytes

    def add(self, array: Array, alignment: int = ALIGNMENT) -> InWeights:
        data = bytes_of(array)
        if (key := (xxh3_128_digest(data.data), alignment)) not in self._offsets:
            self._offsets[key] = offset = self.size + -self.size % alignment
            if data.size:
                self._pieces[offset] = data
            self.size = offset + data.size + -data.size % WORD
        return InWeights(self._offsets[key])

    def add_words(self, words: Iterable[int] | Array) -> InWeights:
        listed = words if isinstance(words, np.ndarray) else list(words)
        return self.add(np.asarray(listed, np.int64), WORD)

    def add_text(self, text: str) -> int:
        return self.add(np.frombuffer(encoded(text) + b"\0", np.uint8), WORD).offset

    def set_variant(self, number: int, record: InWeights) -> None:
        self._header[layout.FIRST_VARIANT + number] = record.offset

    def write(self, file: BinaryIO) -> None:
        for data in self._in_order():
            file.write(data.data)

    def checksum(self) -> int:
        """What `opening` computes, as a signed word."""
        total, total_of_totals = np.zeros((2, 1), np.uint64)
        for data in self._in_order():
            for start in range(0, data.size, WORD * _WORDS_PER_SUM):
                totals = (
                    total + data[start : start + WORD * _WORDS_PER_SUM].view(np.uint64).cumsum()
                )
                total, total_of_totals = totals[-1:], total_of_totals + totals.sum()
        return int((total + total_of_totals * np.uint64(CHECKSUM_FACTOR)).view(np.int64)[0])

    def _in_order(self) -> Iterator[Array]:
        """The file's contents in order, as pieces that are whole numbers of words."""
        ends = [*list(self._pieces)[1:], self.size]
        for (offset, data), end in zip(self._pieces.items(), ends, strict=True):
            whole = data.size - data.size % WORD
            yield data[:whole]
            yield np.pad(data[whole:], (0, end - offset - data.size))

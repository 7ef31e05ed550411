"""Strings as int64 codes, which is how stages see them. Within a call, one string has one code."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from glowpy.support.arrays import Array

# What ONNX pads with has the code that stages pad with. The other is its default label.
EMPTY, UNUSED = range(2)


class Vocabulary:
    """The strings that a model itself holds. Their codes are the same in every call.

    A call lists the further strings that it meets in `novel`, a dict of its own.
    """

    def __init__(self) -> None:
        self._codes = {"": EMPTY, "_Unused": UNUSED}

    def include(self, strings: Iterable[str]) -> list[int]:
        """Returns their codes. Only the importer may call this."""
        return [self._codes.setdefault(string, len(self._codes)) for string in strings]

    def encode(self, strings: Array, novel: dict[str, int]) -> Array:
        known, texts = self._codes, strings.ravel().tolist()
        codes = {
            text: known[text] if text in known else novel.setdefault(text, len(known) + len(novel))
            for text in set(texts)
        }
        return np.fromiter(map(codes.__getitem__, texts), np.int64).reshape(strings.shape)

    def decode(self, codes: Array, novel: dict[str, int] | None = None) -> Array:
        strings = self._strings
        if novel and codes.max(initial=0) >= len(strings):
            strings = np.concatenate([strings, np.array(list(novel), object)])
        return strings[codes] if codes.ndim else np.array(strings[codes], object)

    @cached_property
    def _strings(self) -> Array:
        return np.array(list(self._codes), object)

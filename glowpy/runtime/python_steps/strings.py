"""Operations on the text of strings, which live between stages as object arrays of `str`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.runtime.python_steps import patterns
from glowpy.support.arrays import Array

_START_OF_TEXT, _END_OF_TEXT = "\x02", "\x03"
_NOT_FINITE = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}


def concat(first: Array, second: Array) -> Array:
    try:
        return np.asarray(first + second, object)
    except ValueError:
        raise GlowError(f"cannot broadcast {first.shape} with {second.shape}") from None


def full_match(strings: Array, *, pattern: str) -> Array:
    verdicts = patterns.compiled(pattern).matches(strings.ravel().tolist())
    return np.fromiter(verdicts, bool, strings.size).reshape(strings.shape)


def split(strings: Array, *, delimiter: str, most_splits: int) -> Array:
    return _padded(_pieces(strings, delimiter, most_splits), strings.shape, "")


def count_pieces(strings: Array, *, delimiter: str, most_splits: int) -> Array:
    counts = map(len, _pieces(strings, delimiter, most_splits))
    return np.fromiter(counts, np.int64, strings.size).reshape(strings.shape)


def normalize(
    strings: Array, *, stop_words: Collection[str], ignores_case: bool, case: str
) -> Array:
    """Drops the stop words, which are in lower case if case is ignored, and changes the case."""
    if strings.ndim == 0 or strings.shape[:-1] not in ((), (1,)):
        raise GlowError(f"its input must have the shape [C] or [1, C], not {list(strings.shape)}")
    words = strings.ravel().tolist()
    if stop_words:
        words = [
            word for word in words if (lower(word) if ignores_case else word) not in stop_words
        ]
    if case != "NONE":
        words = list(map(lower if case == "LOWER" else upper, words))
    return np.array(words or [""], object).reshape(*strings.shape[:-1], -1)


def lower(string: str) -> str:
    """Letter by letter, as C does it, so that the length stays."""
    return string.lower() if string.isascii() else "".join(c.lower()[0] for c in string)


def upper(string: str) -> str:
    return "".join(capital if len(capital := c.upper()) == 1 else c for c in string)


def tokenize(
    strings: Array, *, token: str, separators: Sequence[str], shortest: int, mark: bool, pad: str
) -> Array:
    """Tokens are what matches `token`, or what lies between `separators`, or else characters."""

    def tokens_of(text: str) -> list[str]:
        if token:
            return patterns.compiled(token).find_all(text, shortest)
        tokens = [text] if separators else list(text)
        for separator in map(patterns.compiled, separators):
            tokens = [t for each in tokens for t in separator.split(each) if len(t) >= shortest]
        return tokens

    rows = list(map(tokens_of, strings.flat))
    if mark and any(rows):
        rows = [[_START_OF_TEXT, *row, _END_OF_TEXT] for row in rows]
    return _padded(rows, strings.shape, pad)


def cast_like(tensor: Array, like: Array) -> Array:
    return cast(tensor, dtype=like.dtype)


def cast(tensor: Array, *, dtype: np.dtype[Any]) -> Array:
    """To strings or from them."""
    if tensor.dtype == dtype:
        return tensor.copy()
    if dtype.hasobject:
        return _mapped(_printed, tensor, object)
    parse, wide = (_whole, np.uint64) if "int" in dtype.name else (_real, np.float64)
    with np.errstate(over="ignore"):
        return _mapped(parse, tensor, wide).astype(dtype)


def _printed(number: float) -> str:
    text = f"{number:.8g}" if isinstance(number, float) else str(int(number))
    return _NOT_FINITE.get(text, text)


def _real(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise GlowError(f"the string {text!r} is not a number") from None


def _whole(text: str) -> int:
    """Parse an integer, and keep its low 64 bits. A fraction is dropped."""
    try:
        return int(text if text.strip().lstrip("+-").isdecimal() else _real(text)) % 2**64
    except (ValueError, OverflowError):
        raise GlowError(f"the string {text!r} is not an integer") from None


def _pieces(strings: Array, delimiter: str, most_splits: int) -> list[list[str]]:
    texts = strings.ravel().tolist()
    if delimiter:
        return [text.split(delimiter, most_splits) if text else [] for text in texts]
    return [text.rstrip().split(None, most_splits) for text in texts]


def _mapped(function: Callable[[Any], Any], tensor: Array, dtype: type) -> Array:
    return np.array(list(map(function, tensor.ravel().tolist())), dtype).reshape(tensor.shape)


def _padded(rows: Sequence[list[str]], shape: Sequence[int], pad: str) -> Array:
    width = max(map(len, rows), default=0)
    filled = chain.from_iterable(row + [pad] * (width - len(row)) for row in rows)
    return np.fromiter(filled, object, len(rows) * width).reshape(*shape, width)

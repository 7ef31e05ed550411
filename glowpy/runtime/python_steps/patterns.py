"""Regular expressions in RE2's syntax, which ONNX specifies, matched by Python's `re`."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain, groupby

from glowpy.errors import GlowError

Ranges = list[tuple[int, int]]

# Each pair of characters is a range. Unlike Python's, these classes hold only ASCII.
_NAMED_CLASSES = {
    "d": "09",
    "s": "\t\n\f\r  ",
    "w": "09AZ__az",
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
_CLASS_ESCAPE = r"\\[dswDSW]|\\[pP](?:\{[^}]*\}|.)"
_ESCAPE = r"\\x\{[0-9A-Fa-f]+\}|\\."
_IN_BRACKETS = rf"\[:\^?[a-z]+:\]|{_CLASS_ESCAPE}|{_ESCAPE}"
_TOKEN = (
    rf"(?s)\\Q.*?(?:\\E|\Z)|\[\^?\]?(?:{_IN_BRACKETS}|[^\]])*\]|{_CLASS_ESCAPE}|{_ESCAPE}"
    r"|\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|\{,|."
)
_SPECIAL = set(r"\.^$*+?()[]{}|")
_RESPELLED = {r"\b": r"(?a:\b)", r"\B": r"(?!(?a:\b))", r"\z": r"\Z", "{,": r"\{,"}


class Pattern:
    def __init__(self, written: str) -> None:
        tokens = re.findall(_TOKEN, written)
        try:
            source = _translated(tokens)
            self._regex = re.compile(source)
            self._before_one_more = re.compile(f"(?:{source})(?s:.)")
        except (re.error, ValueError, OverflowError) as error:
            raise GlowError(f"cannot read the pattern {written!r}: {error}") from None
        # In a plain row of greedy repeats, no match is longer than the first that is found.
        outline = "".join(token if len(token) == 1 else "x" for token in tokens)
        self._first_is_longest = not re.search(r"\||\)[*+?{]|[*+?}]\?", outline)
        self._literal = "" if _SPECIAL.intersection(written) else written

    def matches(self, texts: Iterable[str]) -> Iterator[bool]:
        """Whether each is a match as a whole."""
        return map(bool, map(self._regex.fullmatch, texts))

    def split(self, text: str) -> list[str]:
        """What lies between the matches that are not empty."""
        if self._literal:
            return text.split(self._literal)
        ends = [0, *chain.from_iterable(self.spans(text, shortest=1)), len(text)]
        return [text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True)]

    def find_all(self, text: str, shortest: int) -> list[str]:
        if shortest == 1 and self._first_is_longest:
            return list(filter(None, self._regex.findall(text)))
        return [text[start:end] for start, end in self.spans(text, shortest)]

    def spans(self, text: str, shortest: int) -> Iterator[tuple[int, int]]:
        """The matches of at least this length, from the left. Each is as long as it can be."""
        position = 0
        while position <= len(text) and (found := self._regex.search(text, position)):
            start, end = found.span()
            if not self._first_is_longest:
                end = self._farthest_end(text, start, end)
            if end - start < shortest:
                end = start
            else:
                yield start, end
            position = max(end, start + 1)

    def _farthest_end(self, text: str, start: int, known: int) -> int:
        if self._regex.fullmatch(text, start):
            return len(text)
        # The character after the end stays in sight, since `\b` and `$` look at it.
        ends = range(len(text) - 1, known, -1)
        return next((n for n in ends if self._before_one_more.fullmatch(text, start, n + 1)), known)


compiled = lru_cache(maxsize=64)(Pattern)


def _translated(tokens: list[str]) -> str:
    """Python takes bare flags only at the start, so each character is given the flags it needs."""
    parts, scopes = [], [set[str]()]
    for token in tokens:
        flags = scopes[-1]
        if setting := re.fullmatch(r"\(\?([a-zA-Z]*)-?([a-zA-Z]*)([:)])", token):
            if not set(setting[1] + setting[2]) <= set("ims"):
                raise ValueError("only the flags i, m and s are supported")
            flags = flags.union(setting[1]).difference(setting[2])
            scopes[-1:] = [flags] if setting[3] == ")" else [scopes[-1], flags]
            parts.append("" if setting[3] == ")" else "(?:")
        elif token.startswith("("):
            scopes.append(flags)
            parts.append("(?:")
        elif token == ")":
            scopes = scopes[:-1] or scopes
            parts.append(token)
        elif token == "$" and "m" not in flags:
            parts.append(r"\Z")
        else:
            has_flags = flags and (token[0] in ".^$[\\" or token.isalpha())
            atom = _atom(token)
            parts.append(f"(?{''.join(sorted(flags))}:{atom})" if has_flags else atom)
    return "".join(parts)


def _atom(token: str) -> str:
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if token.startswith("[") and len(token) > 1:
        return f"[{re.sub(rf'(?s){_IN_BRACKETS}|[&~|[]', lambda m: _member(m[0]), token[1:-1])}]"
    if re.fullmatch(_CLASS_ESCAPE, token) or token.startswith(r"\x{"):
        return f"[{_member(token)}]"
    return _RESPELLED.get(token, token)


def _member(token: str) -> str:
    """A part of a class, as Python writes it between brackets."""
    if token.startswith(r"\x{"):
        return re.escape(chr(int(token[3:-1], 16)))
    if token.startswith("[:"):
        ranges, is_negated = _ascii_class(token.strip("[:^]")), "^" in token
    elif token[:2] in (r"\p", r"\P"):
        ranges, is_negated = _category(token[2:].strip("{^}")), (token[1] == "P") != ("^" in token)
    elif re.fullmatch(_CLASS_ESCAPE, token):
        ranges, is_negated = _ascii_class(token[1].lower()), token[1].isupper()
    else:
        return token if token.startswith("\\") else re.escape(token)
    if is_negated:
        starts = [0, *(high + 1 for _, high in ranges)]
        ends = [*(low - 1 for low, _ in ranges), sys.maxunicode]
        ranges = [(low, high) for low, high in zip(starts, ends, strict=True) if low <= high]
    return "".join(rf"\U{low:08x}-\U{high:08x}" for low, high in ranges)


def _ascii_class(name: str) -> Ranges:
    if name not in _NAMED_CLASSES:
        raise ValueError(f"there is no class [:{name}:]")
    ends = list(map(ord, _NAMED_CLASSES[name]))
    return list(zip(ends[::2], ends[1::2], strict=True))


def _category(name: str) -> Ranges:
    if not (ranges := [(low, high) for of, low, high in _categories() if name in (of, of[0])]):
        raise ValueError(f"{name} is not one of Unicode's general categories, such as L or Nd")
    return ranges


@cache
def _categories() -> list[tuple[str, int, int]]:
    """Each run of assigned characters in one category, with its first and last."""
    runs, start = [], 0
    for name, run in groupby(map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))):
        end = start + len(list(run))
        runs.append((name, start, end - 1))
        start = end
    return [run for run in runs if run[0] != "Cn"]

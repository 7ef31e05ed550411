"""A cursor over IR text that knows its line and column."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from glowpy.errors import GlowError
from glowpy.ir.value import PLAIN_NAME

T = TypeVar("T")

WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
DIGITS = re.compile(r"[0-9]{1,40}")
STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"')
_SPACE = re.compile(r"[^\S\n]*(?:#[^\n]*)?")
_NEXT = re.compile(r"\w{1,30}|\S")


class Scanner:
    """Blanks and comments are skipped. Line ends are not, since they end statements."""

    def __init__(self, text: str, source: str) -> None:
        self._text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self._source = source
        self._position = 0
        self._advance(0)

    @property
    def at_end(self) -> bool:
        return self._position == len(self._text)

    @property
    def consumed(self) -> str:
        """The text before the cursor, with its comments."""
        return self._text[: self._position]

    def sees(self, token: str | re.Pattern[str]) -> bool:
        return self._match(token) is not None

    def accept(self, token: str | re.Pattern[str]) -> str | None:
        found = self._match(token)
        if found is not None:
            self._advance(len(found))
        return found

    def expect(self, token: str | re.Pattern[str], what: str = "") -> str:
        found = self.accept(token)
        if found is None:
            raise self.unexpected(what or repr(token))
        return found

    def string(self) -> str:
        with self.locating():
            try:
                return str(json.loads(self.expect(STRING, "a quoted string")))
            except json.JSONDecodeError as error:
                raise GlowError(f"bad string: {error.msg}") from error

    def name(self, what: str = "a name") -> str:
        return self.string() if self.sees('"') else self.expect(PLAIN_NAME, what)

    def listed(self, opening: str, item: Callable[[], T], closing: str) -> list[T]:
        self.expect(opening)
        items = [] if self.sees(closing) else [item()]
        while not self.accept(closing):
            self.expect(",", f"',' or {closing!r}")
            items.append(item())
        return items

    def block(self) -> Iterator[None]:
        """Yields at the start of each statement between braces."""
        self.expect("{")
        self.end_line()
        while not self.accept("}"):
            yield
            self.end_line()

    def skip_blank_lines(self) -> None:
        while self.accept("\n"):
            pass

    def end_line(self) -> None:
        if not self.at_end:
            self.expect("\n", "the end of the line")
        self.skip_blank_lines()

    def unexpected(self, what: str) -> GlowError:
        token = _NEXT.match(self._text, self._position)
        ending = "the end of the text" if self.at_end else "the end of the line"
        found = repr(token.group()) if token else ending
        return GlowError(f"expected {what}, but found {found}", self._place(self._position))

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Errors raised inside that have no line yet are placed where the cursor is now."""
        start = self._position
        try:
            yield
        except GlowError as error:
            if not (error.where or "").startswith(f"{self._source}:"):
                error.where = ": ".join(filter(None, (self._place(start), error.where)))
            raise

    def _place(self, position: int) -> str:
        line = self._text.count("\n", 0, position) + 1
        column = position - self._text.rfind("\n", 0, position)
        return f"{self._source}:{line}:{column}"

    def _match(self, token: str | re.Pattern[str]) -> str | None:
        if isinstance(token, str):
            return token if self._text.startswith(token, self._position) else None
        found = token.match(self._text, self._position)
        return found.group() if found else None

    def _advance(self, length: int) -> None:
        space = _SPACE.match(self._text, self._position + length)
        assert space is not None
        self._position = space.end()

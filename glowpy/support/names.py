"""Unique names."""

from __future__ import annotations


class Names:
    """Hands out names that are not yet taken."""

    def __init__(self) -> None:
        self._next_suffix: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._next_suffix

    def fresh(self, wanted: str, separator: str = ".") -> str:
        name = wanted
        while name in self._next_suffix:
            self._next_suffix[wanted] += 1
            name = f"{wanted}{separator}{self._next_suffix[wanted]}"
        self._next_suffix[name] = 0
        return name

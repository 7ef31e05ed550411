"""Tables and quantities, for people to read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

_LISTED_NAMES = 3
_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6))
_COUNT_UNITS = (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1.0))


def table(alignments: str, rows: Iterable[Sequence[object]], indent: str = "") -> str:
    """`alignments` has a `<` or a `>` for each column."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(f"{cell:{a}{w}}" for cell, a, w in zip(row, alignments, widths, strict=True))
        for row in cells
    )
    return "\n".join(indent + line.rstrip() for line in lines)


def printable(name: str) -> str:
    """A name from a model must not break a line, or steer the terminal."""
    return name if name.isprintable() else repr(name)


def some_of(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    listed, more = ", ".join(map(repr, names[:_LISTED_NAMES])), len(names) - _LISTED_NAMES
    return f"{listed} and {more} more" if more > 0 else listed


def duration(seconds: float) -> str:
    return _scaled(seconds, _TIME_UNITS)


def amount(count: float, unit: str) -> str:
    """A quantity with an SI prefix, such as "25.6 MB"."""
    return _scaled(count, _COUNT_UNITS) + unit


def _scaled(number: float, units: Sequence[tuple[str, float]]) -> str:
    rounded = float(f"{number:.3g}")
    name, size = next((unit for unit in units if rounded >= unit[1]), units[-1])
    return f"{rounded / size:g} {name}"

"""The listing's file, and what counts as breaking it.

A surface maps each section's title to its entries, and each entry's name to its description: either
signatures, such as "(a, *, b=1) | (c)", or a set of words, such as ": a, b".
"""

import re
from pathlib import Path

PATH = Path(__file__).parents[2] / "docs" / "public-names.txt"
HEADER = """\
# All that glowpy promises to keep working. See promises.md.
# `python -m tests.surface` adds to this file, and nothing is ever taken from it.
#
#   name(...)     a function, a method or a constructor, with its defaults
#   name: a, b    a class's attributes, an enum's members, or the words that something takes
#
# An instruction's line gives its class and its method in the IR builder. After the bar come the
# parameters of the graph builder's method, other than the same members. Both also take `name=`.
"""


def read():
    surface = {}
    for line in PATH.read_text().splitlines():
        if title := re.fullmatch(r"\[(.*)\]", line):
            entries = surface[title[1]] = {}
        elif line and not line.startswith("#"):
            entries.update([entry(line)])
    return surface


def entry(line):
    """A class has two lines, for its constructor and its attributes, so the mark is in the name."""
    name, description = re.fullmatch(r"([^(:]*)(.*)", line).groups()
    return name + description[:1], description


def write(surface):
    sections = (
        f"\n[{title}]\n" + "".join(f"{_line(*each)}\n" for each in entries.items())
        for title, entries in surface.items()
    )
    PATH.write_text(HEADER + "".join(sections))


def differences(promised, live):
    """Two lists of messages: the promises that are broken, and what is new."""
    broken, added = [], []
    for title in promised | live:
        old, new = promised.get(title, {}), live.get(title, {})
        for name in old | new:
            was, now = (f"[{title}] {_line(name, each.get(name, ''))}" for each in (old, new))
            if name not in new:
                broken.append(f"removed: {was}")
            elif name not in old:
                added.append(f"new: {now}")
            elif not _still_serves(old[name], new[name]):
                broken.append(f"changed: {was}\n     to: {now}")
            elif old[name] != new[name]:
                added.append(f"extended: {now}")
    return broken, added


def _line(name, description):
    return name.rstrip("(:") + description


def _still_serves(old, new):
    if old.startswith(":"):
        return set(old[2:].split(", ")) <= set(new[2:].split(", "))
    olds, news = old.split(" | "), new.split(" | ")
    return len(olds) <= len(news) and all(map(_takes_the_same_calls, olds, news))


def _takes_the_same_calls(old, new):
    """Optional parameters may be added: by position at the end, and by keyword anywhere."""
    (old_positional, old_named), (positional, named) = _parameters(old), _parameters(new)
    kept, further = positional[: len(old_positional)], positional[len(old_positional) :]
    further += [each for each in named if each not in old_named]
    is_kept = kept == old_positional and old_named == [each for each in named if each in old_named]
    return is_kept and all("=" in each or "*" in each for each in further)


def _parameters(signature):
    listed = signature[1:-1].split(", ") if signature[1:-1] else []
    cut = next((place for place, each in enumerate(listed) if "*" in each), len(listed))
    return listed[:cut], listed[cut:]

"""Shapes as people type them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from glowpy.errors import GlowError, unknown

_BRACKETS = ("[]", "()")
_SEPARATOR = re.compile(r"\s*[xX,*\N{MULTIPLICATION SIGN}]\s*|\s+")
_SIZE = re.compile(r"[0-9]{1,18}")


def parse_shapes(texts: Iterable[str], inputs: Collection[str]) -> dict[str, tuple[int, ...]]:
    """Each text is `name=1x128`. A model with one input needs no name."""
    shapes: dict[str, tuple[int, ...]] = {}
    for text in texts:
        where = f"--shape {text!r}"
        written_name, _, written_shape = text.rpartition("=")
        shape = _parse_shape(written_shape.strip(), where)
        name = input_named(written_name, inputs, where)
        if shapes.setdefault(name, shape) != shape:
            raise GlowError(f"the input {name!r} already has the shape {shapes[name]}", where)
    return shapes


def input_named(written: str, inputs: Collection[str], where: str) -> str:
    name = written if written in inputs else written.strip()
    if not name and len(inputs) == 1:
        return next(iter(inputs))
    if not name:
        raise GlowError(f"put NAME= first, for one of the inputs {', '.join(inputs)}", where)
    if name not in inputs:
        raise unknown("input", name, inputs, where)
    return name


def _parse_shape(text: str, where: str) -> tuple[int, ...]:
    if text[:1] + text[-1:] in _BRACKETS:
        text = text[1:-1].strip()
        if not text:
            return ()
    text = text.removesuffix(",").strip()
    # Otherwise 1x1,024 would be taken for three sizes.
    if len({found.strip().lower() for found in _SEPARATOR.findall(text)}) > 1:
        raise GlowError("it mixes separators; write whole numbers, as in name=1x1024", where)
    sizes = _SEPARATOR.split(text)
    for size in sizes:
        if not _SIZE.fullmatch(size):
            problem = f"{size!r} is not a size" if size else "a size is missing"
            raise GlowError(f"{problem}; write whole numbers, as in name=1x128", where)
    return tuple(map(int, sizes))

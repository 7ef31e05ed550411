"""Digests for cache keys and checksums. They detect accidents, and do not resist forgery."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec

from xxhash import xxh3_128, xxh3_128_hexdigest

OWN_PACKAGES = ("glowpy", "glowpy_backends")
_PIECE_BYTES = 1 << 16


def digest_of(*parts: object) -> str:
    """A digest of values whose `repr` is complete, and the same in every process."""
    return xxh3_128_hexdigest(repr(parts).encode(errors="backslashreplace"))


def is_own(definition: object) -> bool:
    """Whether a function or class is part of glowpy."""
    if isinstance(definition, partial):
        return is_own(definition.func)
    # `functools.wraps` copies `__module__` onto a user's wrapper, but not the globals.
    space = getattr(definition, "__globals__", None)
    module = space.get("__name__") if space else getattr(definition, "__module__", None)
    return str(module).partition(".")[0] in OWN_PACKAGES


@cache
def source_digest(*names: str) -> str:
    """A digest of the source of these modules, and of all the modules in these packages."""
    digest = xxh3_128()
    for name in names:
        spec = find_spec(name)
        assert spec is not None and spec.origin is not None
        folders = spec.submodule_search_locations
        for path in _sources_in(folders[0]) if folders else [spec.origin]:
            # Every start reads hundreds of files, which file objects would take twice as long for.
            descriptor = os.open(path, os.O_RDONLY)
            try:
                while piece := os.read(descriptor, _PIECE_BYTES):
                    digest.update(piece)
            finally:
                os.close(descriptor)
            digest.update(b"\0")
    return digest.hexdigest()


@cache
def installed_versions(*names: str) -> tuple[str, ...]:
    """The versions, from the names of metadata folders: `importlib.metadata` is slow to import."""
    specs = filter(None, map(find_spec, names))
    sites = {os.path.dirname(os.path.dirname(spec.origin or "")) for spec in specs}  # noqa: PTH120
    prefixes = tuple(f"{name}-" for name in names)
    listed = (entry for site in sites for entry in os.listdir(site))  # noqa: PTH208
    return tuple(sorted(entry for entry in listed if entry.startswith(prefixes)))


def _sources_in(folder: str) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith(".py") and not entry.name.startswith("."):
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources_in(entry.path)

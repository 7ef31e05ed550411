"""What users have registered: instructions, importers, kernels and the like.

Any of it can change what a model compiles to, so the plan cache's keys cover all of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from glowpy.support.digests import is_own

_noted: list[Callable[[], object]] = []


def note_extension(definition: object, details: Callable[[], object] = tuple) -> None:
    """Call this on registering a function or class. `details` gives what it was registered with."""
    if not is_own(definition):
        _noted.append(lambda: (definition, details()))


def extensions_digest(given: Sequence[object] = ()) -> str | None:
    """A digest of the registered extensions and of the `given` code, as they are now.

    None if what they do may depend on more than that.
    """
    if not _noted and not given:
        return ""
    from glowpy.support.code_digest import code_digest

    return code_digest(lambda: [*(describe() for describe in _noted), *given])

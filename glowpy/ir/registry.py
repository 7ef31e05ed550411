"""Every instruction class that this process knows, by namespace and name."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import TYPE_CHECKING, TypeAlias

from glowpy.ir.bare_mnemonics import BARE_MNEMONICS
from glowpy.ir.namespaces import BUILT_IN, calling_scope, namespace_of, resolve

if TYPE_CHECKING:
    from glowpy.ir.instruction import Instruction

Definitions: TypeAlias = Mapping[str, "type[Instruction]"]
"""The classes that share a name, by namespace, in the order in which they were defined."""


class Registry(Mapping[str, "type[Instruction]"]):
    """A key is a class's name, bare or after its namespace: `Rope`, `my_ops.Rope`, `glowpy.Relu`.

    Also holds the classes of packages with a `glowpy.instructions` entry point.
    """

    def __init__(self) -> None:
        self._by_name: dict[str, Definitions] = {}
        self._by_mnemonic: dict[str, Definitions] = {}

    def add(self, op: type[Instruction]) -> None:
        """A module that is reloaded replaces its own instructions."""
        for table, key in ((self._by_name, op.__name__), (self._by_mnemonic, op.mnemonic)):
            table[key] = {**table.get(key, {}), namespace_of(op.__module__): op}

    def mnemonics(self) -> list[str]:
        return list(self._by_mnemonic)

    def with_mnemonic(self, mnemonic: str) -> Definitions:
        return self._by_mnemonic.get(mnemonic, {})

    def __getitem__(self, key: str) -> type[Instruction]:
        namespace, _, name = str(key).rpartition(".")
        if not self._is_settled(namespace, name):
            import_installed()
        found = self._by_name.get(name, {})
        namespace = namespace or resolve(name, found, calling_scope(), 'INSTRUCTIONS["{}"]')
        if namespace not in found:
            raise KeyError(key)
        return found[namespace]

    def __contains__(self, key: object) -> bool:
        import_installed()
        namespace, _, name = str(key).rpartition(".")
        return namespace in self._by_name.get(name, {}) if namespace else name in self._by_name

    def __iter__(self) -> Iterator[str]:
        """A key for each class, which is qualified if others share its name."""
        import_installed()
        keys = [
            name if len(found) == 1 else f"{namespace}.{name}"
            for name, found in self._by_name.items()
            for namespace in found
        ]
        return iter(keys)

    def __len__(self) -> int:
        import_installed()
        return sum(map(len, self._by_name.values()))

    def _is_settled(self, namespace: str, name: str) -> bool:
        """Whether a key has its meaning without the installed packages that are not imported."""
        found = self._by_name.get(name, {})
        if namespace:
            return namespace in found
        return any(home != BUILT_IN or op.mnemonic in BARE_MNEMONICS for home, op in found.items())


@cache
def import_installed() -> None:
    for entry_point in _entry_points():
        entry_point.load()


@cache
def import_installed_by_users() -> None:
    """Import third-party packages eagerly, since their methods may hide built-in ones."""
    for entry_point in _entry_points():
        if namespace_of(entry_point.module) != BUILT_IN:
            try:
                entry_point.load()
            except Exception as error:  # The program may have no use for this package.
                warnings.warn(f"cannot import {entry_point.module}: {error}", stacklevel=3)


@cache
def _entry_points() -> EntryPoints:
    return entry_points(group="glowpy.instructions")


INSTRUCTIONS = Registry()

"""The base of this package's immutable, interned classes: equal instances are one object.

The compiler compares and hashes dimensions and types more often than it does anything else. With
interning, both are `object`'s own operations on identity, however large the expression is.
"""

from __future__ import annotations

from _thread import RLock
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

from glowpy.support.system import at_fork

_MOST_KEPT_ALIVE = 8192
_INSTANCES: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()
# Two threads must not each add their own instance for one key.
_adding = RLock()


def _renew_lock() -> None:
    """The thread that held it may not exist in a forked child."""
    global _adding
    _adding = RLock()


at_fork(after_in_child=_renew_lock)


class Interned:
    """A subclass lists its fields in `__match_args__`, and its `__new__` returns `_intern(...)`."""

    __match_args__: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def _intern(cls, *fields: Hashable) -> Self:
        instance: Self = _instance(cls, *fields)  # type: ignore[arg-type]
        return instance

    def _complete(self) -> None:
        """Validate a new instance, or derive more attributes, before anyone else can see it."""

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"cannot delete field {name!r}")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__match_args__)
        return f"{type(self).__qualname__}({fields})"


# The cache is faster to search than the weak table, and keeps temporaries from being made anew.
@lru_cache(maxsize=_MOST_KEPT_ALIVE)
def _instance(cls: type[Interned], *fields: Hashable) -> Any:
    instance = object.__new__(cls)
    vars(instance).update(zip(cls.__match_args__, fields, strict=True))
    instance._complete()
    with _adding:
        return _INSTANCES.setdefault((cls, fields), instance)

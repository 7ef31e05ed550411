"""Namespaces of instructions and builder methods, and what a bare name means in a module.

All that glowpy ships is in the namespace `glowpy`. A user's namespace is the defining module.
"""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping
from types import FunctionType, ModuleType
from typing import Any

from glowpy.errors import GlowError

BUILT_IN = "glowpy"
MAIN = "__main__"

Scope = Mapping[str, Any]
"""The globals of a module."""

_ALIASES = {"glowpy": BUILT_IN, "glowpy_backends": BUILT_IN, "__mp_main__": MAIN}


def namespace_of(module: str) -> str:
    return _ALIASES.get(module.partition(".")[0], module)


def calling_scope() -> Scope:
    """The scope of the code that called the function that asks.

    One builder passes back and forth between glowpy's code and several packages', so only the
    module in which `g.rope` is written can tell whose `rope` is meant.
    """
    return sys._getframe(2).f_globals


def is_built_in(scope: Scope) -> bool:
    return _namespace_of_scope(scope) == BUILT_IN


def resolve(name: str, namespaces: Collection[str], scope: Scope, usage: str) -> str:
    """The namespace that a bare name means in `scope`, among those that define it.

    glowpy's code means glowpy's. Elsewhere a user's hides it, so that a new built-in changes no
    program. `usage` formats a qualified name for the error.
    """
    users = [namespace for namespace in namespaces if namespace != BUILT_IN]
    if not users or is_built_in(scope):
        return BUILT_IN
    meant = users if len(users) == 1 else _in_sight(users, scope)
    if len(meant) != 1:
        raise ambiguous(name, users, usage)
    return meant[0]


def visible_namespaces(namespaces: Collection[str]) -> list[str]:
    """Which of these namespaces each loaded module can see, for the plan cache's key."""
    scopes = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    seen = ((s.get("__name__"), _in_sight(list(namespaces), s)) for s in scopes if "__name__" in s)
    return sorted(f"{name} {meant}" for name, meant in seen if meant)


def ambiguous(name: str, namespaces: Collection[str], usage: str = "{}") -> GlowError:
    choices = " or ".join(usage.format(f"{namespace}.{name}") for namespace in namespaces)
    problem = f"{name!r} is ambiguous, since {' and '.join(namespaces)} each define it"
    return GlowError(problem, hint=f"write {choices}")


def may_be_one_module(a: str, b: str) -> bool:
    """Whether one module could have both names: as a script, or inside a further package."""
    return MAIN in (a, b) or f".{a}".endswith(f".{b}") or f".{b}".endswith(f".{a}")


def _namespace_of_scope(scope: Scope) -> str:
    return namespace_of(scope.get("__name__", ""))


def _in_sight(namespaces: list[str], scope: Scope) -> list[str]:
    """The scope's own namespace, or else those of its package and of the packages it imports."""
    here = _namespace_of_scope(scope)
    if here in namespaces:
        return [here]
    items = list(scope.values())
    modules = [item.__name__ for item in items if isinstance(item, ModuleType)]
    homes = [item.__module__ or "" for item in items if isinstance(item, type | FunctionType)]
    nearest = {_nearest(module, namespaces) for module in {here, *modules, *homes}}
    return [
        each
        for each in namespaces
        if each in nearest or any(_is_within(each, module) for module in modules)
    ]


def _nearest(module: str, namespaces: list[str]) -> str | None:
    """The one namespace in the smallest package around `module` that has any."""
    while module:
        if inside := [each for each in namespaces if _is_within(each, module)]:
            return inside[0] if len(inside) == 1 else None
        module = module.rpartition(".")[0]
    return None


def _is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")

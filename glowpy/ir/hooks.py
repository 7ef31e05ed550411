"""The host program's functions that instructions can call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from glowpy.errors import GlowError, unknown
from glowpy.ir.generated import InstrumentKind
from glowpy.support.arrays import Array

F = TypeVar("F", bound=Callable[..., Any])
InstrumentHook = Callable[[int, InstrumentKind, str, Sequence[Array]], object]

_functions: dict[str, Callable[..., Any]] = {}
instrument_hook: InstrumentHook | None = None


def external_function(name: str, *, kind: str = "python") -> Callable[[F], F]:
    """Decorator: ExternalFunctionCall calls this as `function(dest, *inputs, function_impl)`."""
    if not isinstance(name, str):
        hint = 'write @glowpy.external_function("its_name")'
        raise GlowError(f"an external function needs a name, not {name!r}", hint=hint)

    def register(function: F) -> F:
        _functions[_key(name, kind)] = function
        return function

    return register


def find_external_function(name: str, kind: str) -> Callable[..., Any]:
    if _key(name, kind) not in _functions:
        error = unknown("external function", _key(name, kind), _functions)
        decorator = f"@glowpy.external_function({name!r}, kind={kind!r})"
        error.hint = error.hint or f"register it with {decorator}"
        raise error
    return _functions[_key(name, kind)]


def set_instrument_hook(hook: InstrumentHook | None) -> None:
    """Instrument calls `hook(id, kind, instruction_text, arrays)`. None turns that off."""
    global instrument_hook
    instrument_hook = hook


def _key(name: str, kind: str) -> str:
    return f"{name} ({kind})"

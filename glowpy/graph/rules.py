"""Rewrite rules: a pattern or an instruction's class, and a function that builds anew."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import update_wrapper
from typing import Any, TypeAlias, TypeVar

from glowpy.errors import GlowError, unknown
from glowpy.graph.builder import Builder
from glowpy.graph.patterns import Pattern, either, node
from glowpy.ir.instruction import Instruction
from glowpy.support.digests import is_own

Target: TypeAlias = Pattern | type[Instruction]
F = TypeVar("F", bound=Callable[..., Any])


class Rule:
    """What `rewrite` makes of a function. It can still be called as one."""

    __name__: str
    __qualname__: str

    def __init__(self, function: Callable[..., Any], targets: Sequence[Target]) -> None:
        self.__name__ = self.__qualname__ = repr(function)
        update_wrapper(self, function)
        self.function, self.is_own = function, is_own(function)
        self.pattern = either(*(t if isinstance(t, Pattern) else node(t) for t in targets))
        by_pattern = {isinstance(target, Pattern) for target in targets}
        if len(by_pattern) != 1:
            raise GlowError("give it either patterns or instructions' classes", self)
        self._captures = self._wanted_captures() if True in by_pattern else None

    def apply(self, g: Builder, root: Instruction) -> Any:
        """What replaces the node's results, or None."""
        if self._captures is None:
            return self.function(g, root)
        for found in self.pattern.matches(g.graph, root.results[0], {}):
            captured = {name: found.get(name, absent) for name, absent in self._captures.items()}
            if (replacement := self.function(g, **captured)) is not None:
                return replacement
        return None

    def _wanted_captures(self) -> dict[str, Any]:
        """The captures that the function takes, each with its default for when it is unbound."""
        wanted: dict[str, Any] = {}
        for each in list(inspect.signature(self.function).parameters.values())[1:]:
            if each.kind is each.VAR_KEYWORD:
                wanted = dict.fromkeys(sorted(self.pattern.names)) | wanted
            elif each.default is not each.empty:
                wanted[each.name] = each.default
            elif each.name in self.pattern.names:
                wanted[each.name] = None
            else:
                raise unknown("capture", each.name, sorted(self.pattern.names), self)
        return wanted

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)

    def __reduce__(self) -> str:
        """It pickles by name, as its function would."""
        return self.__qualname__

    def __repr__(self) -> str:
        return f"rewrite {self.__name__}"


def rewrite(*targets: Target) -> Callable[[Callable[..., Any]], Rule]:
    """Decorator: make a rule for `glowpy.compile(model, rewrites=[...])`.

    With patterns, the function gets a builder and then the captures that it names. With classes, it
    gets a builder and each node of those. It returns the value that replaces the node's result, or
    a tuple for several, or None to decline. It never sees a node that has side effects or updates
    a state.
    """
    if any(inspect.isfunction(target) for target in targets):
        raise GlowError("a rewrite must say what it matches", hint="write @rewrite(pattern)")
    return lambda function: Rule(function, targets)


def check_rewrites(rewrites: object) -> None:
    if not (isinstance(rewrites, list | tuple) and all(isinstance(r, Rule) for r in rewrites)):
        hint = "decorate each function with @glowpy.graph.rewrite(pattern)"
        raise GlowError(f"expected a list of rewrites, not {rewrites!r}", hint=hint)


class Rules(list[Rule]):
    def on(self, *targets: Target) -> Callable[[F], F]:
        """Decorator: as `rewrite`, and the rule joins this list."""

        def register(function: F) -> F:
            self.append(rewrite(*targets)(function))
            return function

        return register

"""The checks that a spec can declare, such as `same_shape Dest Src` or `elem_kind Src float`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from glowpy.errors import GlowError
from glowpy.ir.checker import Checker
from glowpy.ir.value import Value
from glowpy.types.kinds import KIND_SETS


@dataclass(frozen=True)
class Agreement:
    """A check that operands agree in some parts of their types."""

    shape: bool = False
    kind: bool = False
    quantization: bool = False

    def __call__(self, check: Checker, values: Sequence[Value], _: Sequence[str]) -> None:
        for value in values[:-1]:
            own, model = value.type, values[-1].type
            if own is model:
                continue
            if self.kind and own.kind is not model.kind:
                raise _differing(check, value, values[-1], "kinds")
            if self.quantization and (own.scale, own.offset) != (model.scale, model.offset):
                raise _differing(check, value, values[-1], "scales and offsets")
            if self.shape:
                check.shape(value, model.shape)


def _differing(check: Checker, a: Value, b: Value, what: str) -> GlowError:
    problem = f"{a} is {a.type} and {b} is {b.type}, but their {what} must be the same"
    return GlowError(problem, check.where)


def _of_kind(*fixed: str) -> Callable[[Checker, Sequence[Value], Sequence[str]], None]:
    def run(check: Checker, values: Sequence[Value], kinds: Sequence[str]) -> None:
        for value in values:
            check.kind(value, *fixed, *kinds)

    return run


CHECKS: dict[str, Callable[[Checker, Sequence[Value], Sequence[str]], None]] = {
    "same_shape": Agreement(shape=True),
    "same_elem_kind": Agreement(kind=True),
    "same_elem_type": Agreement(kind=True, quantization=True),
    "same_type": Agreement(shape=True, kind=True, quantization=True),
    "elem_kind": _of_kind(),
    "floating": _of_kind("float"),
    "quantized": _of_kind("quantized"),
}


@dataclass(frozen=True)
class Check:
    name: str
    operands: tuple[str, ...]
    kinds: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join((self.name, *self.operands, *self.kinds))


def type_sources(
    checks: Sequence[Check], result: str, inputs: Sequence[str]
) -> tuple[str | None, str | None]:
    """Where the checks say that a result takes its shape and its kind from.

    The first is an input's name, and the second an input's name or a kind's. Either may be None.
    """
    shape = kind = None
    for check in checks:
        if result not in check.operands:
            continue
        rule = CHECKS[check.name]
        partner = next((name for name in check.operands if name in inputs), None)
        if isinstance(rule, Agreement):
            shape = shape or (partner if rule.shape else None)
            kind = kind or (partner if rule.kind else None)
        elif len(check.kinds) == 1 and len(KIND_SETS[check.kinds[0]]) == 1:
            kind = kind or check.kinds[0]
    return shape, kind

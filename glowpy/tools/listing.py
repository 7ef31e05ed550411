"""A model at any point on its way to machine code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from glowpy.compiler.backend import Backend, Inspectable, parts_of
from glowpy.compiler.selection import choose_backend
from glowpy.errors import GlowError, unknown
from glowpy.graph.graph import Graph
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.observer import watching
from glowpy.ir.regions import is_bookkeeping
from glowpy.model import Model
from glowpy.subject import AnyModel, Feeds, open_subject

# Each stage is what one pass leaves. The last two are the code of the lowered instructions.
_PASS_BEFORE = {
    "graph": "import",
    "optimised": "optimise",
    "ir": "emit",
    "lowered": "lower",
    "loops": "lower",
    "assembly": "lower",
}
_Form = Literal["loops", "assembly"]
_CODE_FORMS: dict[str | None, _Form] = {"loops": "loops", "assembly": "assembly"}


@dataclass(frozen=True)
class Listing:
    texts: list[str]
    """One for each graph or function that was compiled. Most models have one."""
    passes: list[str]
    """The names of the passes that ran, in order."""
    is_complete: bool
    """False if more is compiled once a call provides the data that it depends on."""

    def __str__(self) -> str:
        return "".join(self.texts)


def ir(
    model: AnyModel,
    feeds: Feeds | None = None,
    *,
    stage: str | None = None,
    after: str | None = None,
    constants: bool | None = None,
    **options: Any,
) -> Listing:
    """The text at a `stage`, or `after` a pass. The default is the IR that the back end runs.

    With `feeds` the model is run first. `constants` is as for `Function.dump`.
    """
    if stage is not None and after is not None:
        raise GlowError("give a stage or a pass, not both")
    if stage is not None and stage not in _PASS_BEFORE:
        raise unknown("stage", stage, _PASS_BEFORE)
    subject, wanted = open_subject(model, options), after or _PASS_BEFORE[stage or "lowered"]
    passes: dict[str, None] = {}
    texts: list[str] = []

    def note(name: str, found: Graph | Function) -> None:
        passes[name] = None
        if name != wanted:
            return
        if stage in _CODE_FORMS and isinstance(found, Function):
            backend = subject.options.get("backend", "cpu")
            texts.append("".join(_code(found, _CODE_FORMS[stage], backend)))
        else:
            texts.append(found.dump(constants=constants))

    with watching(note):
        compiled = subject.compile()
        if feeds is not None:
            compiled.run(feeds)
    if not texts:
        raise _not_reached(compiled, stage, after, list(passes))
    return Listing(texts, list(passes), feeds is not None or None not in compiled.outputs.values())


def backend_of(op: Instruction, function: Function, backends: Sequence[Backend]) -> Backend | None:
    """None for a transfer between two of them."""
    number = function.placement.instructions.get(op, None if function.placement.names else 0)
    return None if number is None else backends[number]


def _code(function: Function, form: _Form, given: object) -> Iterator[str]:
    """Each kernel once, under all the instructions that use it."""
    backends = parts_of(choose_backend(given))
    if not any(isinstance(each, Inspectable) for each in backends):
        raise GlowError(f"the {given} back end does not show its {form}", hint="use the cpu one")
    users: dict[str | None, list[str]] = {}
    for op in function:
        if not is_bookkeeping(op):
            backend = backend_of(op, function, backends)
            code = backend.listing(op, form) if isinstance(backend, Inspectable) else None
            users.setdefault(code, []).append(f"# {op}\n")
    without = users.pop(None, [])
    for code, lines in users.items():
        yield from (*lines, f"{code}".rstrip("\n"), "\n\n")
    if without:
        yield from ("# These have no generated kernel:\n", *without)


def _not_reached(model: Model, stage: str | None, after: str | None, ran: list[str]) -> GlowError:
    if not model.functions:
        problem = "this model's shapes depend on its inputs, so it is compiled by its first call"
        return GlowError(problem, hint="give it inputs")
    if after is not None:
        return GlowError(f"no pass is called {after!r}", hint=f"the passes are {', '.join(ran)}")
    return GlowError(f"a function starts at the stage 'ir', and never reaches {stage!r}")

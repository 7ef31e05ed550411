"""Dataflow analyses over a program's steps, through its branches and loops."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from glowpy.runtime.program import Branch, Program, Stage, Step, defined_by, read_by


def only_stages_read(program: Program, name: str) -> bool:
    """Whether the input is read only by stages, and only as data.

    It must not be redefined, shadowed, returned as it is, or decide a shape.
    """
    for step in program.steps:
        inner = [each for each in step if isinstance(each, Program)]
        if isinstance(step, Stage):
            others = set(step.fixed)
        else:
            others = read_by(map_subprograms(step, lambda _: Program({}, [], [])))
        if name in (*others, *defined_by(step)) or any(name in each.inputs for each in inner):
            return False
        if not all(only_stages_read(each, name) for each in inner):
            return False
    return name not in (*program.outputs, *program.constants)


def final_producers(program: Program, inputs: Mapping[str, str]) -> list[tuple[int, str, str]]:
    """The stage outputs that become these program outputs with no other reader on the way.

    `inputs` gives the carried input of each such output. A result is (stage, its output, carried
    input).
    """
    found: list[tuple[int, str, str]] = []
    wanted = {n: input for n, input in inputs.items() if list(program.outputs).count(n) == 1}
    for step in reversed(program.steps):
        if isinstance(step, Stage):
            found += ((step.number, n, wanted[n]) for n in step.outputs if n in wanted)
        elif isinstance(step, Branch):
            for arm in (step.if_true, step.if_false):
                names = zip(arm.outputs, step.outputs, strict=True)
                found += final_producers(arm, {own: wanted[n] for own, n in names if n in wanted})
        for name in (*read_by(step), *defined_by(step)):
            wanted.pop(name, None)
    return found


def map_subprograms(step: Step, change: Any) -> Any:
    return type(step)._make(change(each) if isinstance(each, Program) else each for each in step)

"""Finds out what each stage must be compiled for, by running the model here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from glowpy.errors import GlowError, located
from glowpy.runtime.compiled_program import CompiledProgram
from glowpy.runtime.feeds import dense_values
from glowpy.runtime.program import Branch, Loop, Program, Role, Scan, Step, stages_in
from glowpy.runtime.random_inputs import random_feeds
from glowpy.runtime.specialisations import SpecialisationKey
from glowpy.types.dims import Sizes

Feeds = Mapping[str, Any]

SAMPLES_HINT = "give sample inputs, with --inputs or inputs="
_TWO_ROUNDS = "two rounds of a steered loop"


class Recipe(NamedTuple):
    """What one plan of a stage is compiled from."""

    stage: int
    key: SpecialisationKey
    hints: Sizes


class Sampled(NamedTuple):
    recipes: Sequence[Recipe]
    results: Sequence[Any]
    """Of one call. There are none if the model did not have to run."""


def sample(
    compiled: CompiledProgram, samples: Sequence[Feeds], shapes: Mapping[str, Sequence[int]] | None
) -> Sampled:
    program, found = compiled.program, dict[object, Recipe]()

    def collect() -> None:
        """A stage keeps only its latest few."""
        for stage, state in zip(stages_in(program), compiled.stages, strict=True):
            for each in state.specialisations:
                plan = each.executable.plan
                identity = stage.number, each.key.identity, tuple(plan.sizes.guards)
                found.setdefault(identity, Recipe(stage.number, each.key, plan.hints))

    collect()
    if compiled.sole_stage and found and not samples:
        return Sampled(list(found.values()), ())
    for feeds in samples or [_made_up(compiled, shapes)]:
        results = compiled.run(dense_values(program.inputs, feeds))
        collect()
    for stage in stages_in(program):
        if all(recipe.stage != stage.number for recipe in found.values()):
            with suppress(GlowError):  # These inputs were not meant for that branch.
                compiled.run_instead(
                    _steered(program, stage.number), dense_values(program.inputs, feeds)
                )
            collect()
    return Sampled(list(found.values()), results)


def _made_up(compiled: CompiledProgram, shapes: Mapping[str, Sequence[int]] | None) -> Feeds:
    """Random feeds serve, unless their contents would be compiled in or are refused."""
    for stage in stages_in(compiled.program):
        for name, use in stage.uses.items():
            if use.role is Role.MEANING and not stage.is_conditional:
                raise GlowError(
                    f"the contents of {name!r} are compiled in", use.where, SAMPLES_HINT
                )
    try:
        with located("with random inputs"):
            feeds = random_feeds(compiled.program.inputs, shapes)
            compiled.run(dense_values(compiled.program.inputs, feeds))
    except GlowError as error:
        raise GlowError(
            f"the model does not run on random inputs: {error}", hint=SAMPLES_HINT
        ) from None
    return feeds


def _steered(program: Program, stage: int) -> Program:
    """The program as far as this stage, with every branch and loop on the way leading to it."""
    steps = list(_steer(program, stage).steps)
    while not _contains(steps[-1], stage):
        steps.pop()
    constants = {**program.constants, _TWO_ROUNDS: np.array(2, np.int64)}
    return program._replace(steps=steps, outputs=[], constants=constants)


def _steer(program: Program, stage: int) -> Program:
    def steer(step: Step) -> Step:
        if not _contains(step, stage):
            return step
        if isinstance(step, Branch):
            arm = step.if_true if stage in _numbers([step.if_true]) else step.if_false
            return step._replace(if_true=_steer(arm, stage), if_false=_steer(arm, stage))
        if isinstance(step, Loop):
            step = step._replace(trip_count=_TWO_ROUNDS, condition="")
        return (
            step._replace(body=_steer(step.body, stage)) if isinstance(step, Loop | Scan) else step
        )

    return program._replace(steps=list(map(steer, program.steps)))


def _contains(step: Step, stage: int) -> bool:
    return stage in _numbers([Program({}, [step], [])])


def _numbers(programs: Iterable[Program]) -> set[int]:
    return {stage.number for program in programs for stage in stages_in(program)}

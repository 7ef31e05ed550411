"""Fast paths through a program, for feeds that need no conversion.

One is for a single stage whose results Python steps then only repackage. That is the usual
classifier, whose call on one row takes less time than stepping through a program.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from glowpy.errors import GlowError
from glowpy.runtime.compiled_program import CompiledProgram
from glowpy.runtime.program import PythonStep, Stage

DirectRun: TypeAlias = Callable[[dict[str, Any]], dict[str, Any] | None]
"""Gives the outputs, unless the feeds need converting, refusing or another specialisation."""


def direct_run(compiled: CompiledProgram) -> DirectRun | None:
    if compiled.sole_stage:
        return compiled.sole_stage.run_directly
    if compiled.runner:
        return compiled.runner.run_directly
    program = compiled.program
    steps = [step for step in program.steps if isinstance(step, PythonStep) and step.is_fresh]
    match [step for step in program.steps if step not in steps]:
        case [Stage(inputs=inputs, outputs=computed, fixed=[])] if inputs == program.inputs:
            made = {*computed, *(step.output for step in steps)}
            read = (name for step in steps for name in step.inputs)
            if made.issuperset([*read, *program.outputs]) and all(
                len(s.inputs) == 1 for s in steps
            ):
                return _followed_by(compiled.stages[0].run_directly, steps, program.outputs)
    return None


def _followed_by(
    stage: DirectRun, steps: Sequence[PythonStep], outputs: Sequence[str]
) -> DirectRun:
    calls = [(step.function, step.inputs[0], step.output, step.where) for step in steps]

    def run(feeds: dict[str, Any]) -> dict[str, Any] | None:
        if (values := stage(feeds)) is None:
            return None
        for function, source, output, where in calls:
            try:
                values[output] = function(values[source])
            except GlowError as error:
                error.where = error.where or where
                raise
        results = {}
        for name in outputs:  # Before Python 3.12, a comprehension costs a call.
            results[name] = values[name]
        return results

    return run

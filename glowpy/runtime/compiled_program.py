"""A program with the compiled state of its stages, and of those in the programs inside it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from glowpy.errors import located
from glowpy.runtime.known_types import KnownTypes
from glowpy.runtime.outputs import copy_of
from glowpy.runtime.planner import Planner
from glowpy.runtime.program import Program, PythonStep, Stage, stages_in
from glowpy.runtime.stages import CompiledStage
from glowpy.support.arrays import Array

if TYPE_CHECKING:
    from glowpy.runtime.control.runner import Runner


class CompiledProgram:
    def __init__(self, program: Program, planner: Planner) -> None:
        self.program, self.planner, self.known = program, planner, KnownTypes(program)
        self._stages = {
            stage.number: CompiledStage(stage, planner, self.known) for stage in stages_in(program)
        }
        self.runner: Runner | None = None
        self._fresh: set[str] = set()
        """The values that share nothing with a feed, a constant or another value."""
        others = [step for step in program.steps if not isinstance(step, PythonStep)]
        if len(others) > 1 or not all(isinstance(step, Stage) for step in others):
            from glowpy.runtime.control import runner  # Most models are one stage.

            self.runner = runner.Runner(program, self._stages, planner.threads, planner.limits)
        for step in program.steps:
            if isinstance(step, Stage):
                self._fresh.update(step.outputs)
            elif isinstance(step, PythonStep) and step.is_fresh:
                self._fresh.add(step.output)

    @property
    def stages(self) -> list[CompiledStage]:
        if self.runner:
            self.runner.report_uses()
        return list(self._stages.values())

    @cached_property
    def sole_stage(self) -> CompiledStage | None:
        """The stage that is the whole program, if there is one."""
        program = self.program
        match program.steps:
            case [Stage(number, inputs, outputs, fixed=())]:
                if inputs == program.inputs and [*outputs] == [*program.outputs]:
                    return self._stages[number]
        return None

    def run_instead(self, program: Program, values: dict[str, Any]) -> list[Any]:
        """Run another program that is made of the same stages."""
        from glowpy.runtime.control.runner import Runner

        return Runner(program, self._stages, self.planner.threads, self.planner.limits).run(values)

    def run(self, values: dict[str, Any], states: Mapping[str, Array] | None = None) -> list[Any]:
        """The outputs, as new objects. `values` has the inputs, and may be changed.

        Only a program of one stage has state buffers, for which a caller may bring `states`.
        """
        if self.runner:
            return self.runner.run(values)
        values.update(self.program.constants)
        for step in self.program.steps:
            if isinstance(step, Stage):
                self._stages[step.number].run(values, states)
            elif isinstance(step, PythonStep):
                with located(step.where):
                    values[step.output] = step.function(*map(values.get, step.inputs))
        outputs = self.program.outputs
        return [values[n] if n in self._fresh else copy_of(values[n]) for n in outputs]

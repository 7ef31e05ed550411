"""Runs a program's steps in turn, over a table of named values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from glowpy.errors import GlowError, located
from glowpy.runtime.cancellation import stop_if_cancelled
from glowpy.runtime.planner import Planner
from glowpy.runtime.program import (
    Branch,
    Loop,
    Program,
    PythonStep,
    Scan,
    Stacking,
    Stage,
    stages_in,
)
from glowpy.runtime.stages import CompiledStage
from glowpy.support.arrays import Array
from glowpy.types.ports import AnyRank, PortType
from glowpy.types.tensors import TensorType

Values = dict[str, Any]
"""Each is an array, a list of arrays, or None. Nothing writes to them, so steps may share them."""


class CompiledProgram:
    """A program with the compiled state of its stages, and of those in the programs inside it."""

    def __init__(self, program: Program, planner: Planner) -> None:
        self.program, self.planner = program, planner
        self.produced: dict[str, TensorType] = {}
        self._stages = {
            stage.number: CompiledStage(stage, planner, self.produced, program.inputs)
            for stage in stages_in(program)
        }

    @property
    def stages(self) -> list[CompiledStage]:
        return list(self._stages.values())

    @property
    def sole_stage(self) -> CompiledStage | None:
        """The stage that is the whole program, if there is one."""
        program = self.program
        match program.steps:
            case [Stage(number, inputs, outputs, fixed=())]:
                if inputs == program.inputs and [*outputs] == [*program.outputs]:
                    return self._stages[number]
        return None

    def run(self, values: Values) -> list[Any]:
        return self._run(self.program, values)

    def _run(self, program: Program, values: Values) -> list[Any]:
        values.update(program.constants)
        for step in program.steps:
            if isinstance(step, Stage):
                self._stages[step.number].run(values)
                continue
            with located(step.where):
                match step:
                    case PythonStep():
                        values[step.output] = step.function(
                            *(values[n] if n else None for n in step.inputs)
                        )
                        continue
                    case Branch():
                        results = self._branch(step, values)
                    case Loop():
                        results = self._loop(step, values)
                    case Scan():
                        results = self._scan(step, values)
            values.update(zip(step.outputs, results, strict=False))
        return [values[name] for name in program.outputs]

    def _call(self, body: Program, outer: Values, arguments: Sequence[Any]) -> list[Any]:
        stop_if_cancelled()
        return self._run(body, outer | dict(zip(body.inputs, arguments, strict=True)))

    def _branch(self, branch: Branch, values: Values) -> list[Any]:
        is_true = _single(values[branch.condition], np.bool_, "the condition")
        results = self._call(arm := branch.if_true if is_true else branch.if_false, values, [])
        # What is symbolic in the arm stays so after it, and a cached plan then fits any size.
        for inner, outer in zip(arm.outputs, branch.outputs, strict=False):
            if inner in self.produced:
                self.produced[outer] = self.produced[inner]
        return results

    def _loop(self, loop: Loop, values: Values) -> list[Any]:
        limit = (
            _single(values[loop.trip_count], np.int64, "the trip count")
            if loop.trip_count
            else np.inf
        )
        counter_shape, condition_shape = map(_shape_of_one, list(loop.body.inputs.values())[:2])
        goes_on = not loop.condition or _single(values[loop.condition], np.bool_, "the condition")
        carried, rounds = [values[name] for name in loop.carried], list[list[Any]]()
        number = 0
        while goes_on and number < limit:
            counter = np.full(counter_shape, number, np.int64)
            condition, *results = self._call(
                loop.body, values, [counter, np.ones(condition_shape, bool), *carried]
            )
            goes_on = _single(condition, np.bool_, "the body's condition")
            carried = results[: len(carried)]
            number += 1
            if loop.stacked:
                rounds.append(results[len(carried) :])
        return carried + _stacked(rounds, loop.stacked)

    def _scan(self, scan: Scan, values: Values) -> list[Any]:
        scanned = []
        for slicing in scan.scanned:
            array = values[slicing.tensor]
            if not isinstance(array, np.ndarray) or not -array.ndim <= slicing.axis < array.ndim:
                raise GlowError(f"{slicing.tensor!r} has no axis {slicing.axis} to scan")
            scanned.append(np.moveaxis(array, slicing.axis, 0)[:: -1 if slicing.is_reversed else 1])
        if len(lengths := {len(array) for array in scanned}) > 1:
            raise GlowError(f"the scanned axes have different lengths: {sorted(lengths)}")
        carried, rounds = [values[name] for name in scan.carried], list[list[Any]]()
        for slices in zip(*scanned, strict=True):
            results = self._call(
                scan.body, values, [*carried, *(np.array(part, order="C") for part in slices)]
            )
            carried = results[: len(carried)]
            rounds.append(results[len(carried) :])
        return carried + _stacked(rounds, scan.stacked)


def _single(value: Any, dtype: type[np.generic], what: str) -> Any:
    if not isinstance(value, np.ndarray) or value.size != 1 or value.dtype != dtype:
        found = (
            f"{value.dtype} of shape {value.shape}"
            if isinstance(value, np.ndarray)
            else "no tensor"
        )
        raise GlowError(f"{what} must be one {np.dtype(dtype)}, not {found}")
    return value.item()


def _shape_of_one(declared: PortType | None) -> tuple[int, ...]:
    return (1,) * declared.rank if isinstance(declared, TensorType) else ()


def _stacked(rounds: Sequence[Sequence[Any]], stackings: Sequence[Stacking]) -> list[Array]:
    results = []
    for place, stacking in enumerate(stackings):
        parts = [each[place] for each in rounds][:: -1 if stacking.is_reversed else 1]
        if (
            not all(isinstance(part, np.ndarray) for part in parts)
            or len({p.shape for p in parts}) > 1
        ):
            raise GlowError(
                f"its stacked output {place} is not a tensor of one shape in every iteration"
            )
        stack = np.stack(parts) if parts else _empty_stack(stacking.declared)
        if not -stack.ndim <= stacking.axis < stack.ndim:
            raise GlowError(f"its stacked output {place} has no axis {stacking.axis}")
        results.append(np.ascontiguousarray(np.moveaxis(stack, 0, stacking.axis)))
    return results


def _empty_stack(declared: PortType | None) -> Array:
    if not isinstance(declared, TensorType | AnyRank):
        raise GlowError("it made no iteration, and its body does not declare the type of an output")
    shape = declared.shape if isinstance(declared, TensorType) else ()
    return np.empty(
        (0, *(size if isinstance(size, int) else 0 for size in shape)), declared.kind.dtype
    )

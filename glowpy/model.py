"""A compiled model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any

from glowpy.compiler.options import Options
from glowpy.errors import GlowError
from glowpy.formats import source_of
from glowpy.ir.function import Function
from glowpy.ir.passes import DEFAULT
from glowpy.ir.value import Value
from glowpy.runtime.control_flow import CompiledProgram
from glowpy.runtime.feeds import check_known, dense_values
from glowpy.runtime.memory_plan import MemoryPlan
from glowpy.runtime.program import Source, Stage
from glowpy.saving.container import write_snapshot
from glowpy.saving.snapshot import Snapshot
from glowpy.support.arguments import as_path
from glowpy.support.arrays import Array
from glowpy.support.forking import postponing_forks
from glowpy.support.mapped_files import check_unchanged
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType

_MOST_OVERRIDINGS = 4


class Model:
    """What `glowpy.compile` returns. Any number of threads may call `run` at once."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source = source
        self._compiled = _compile(source, options, frozenset())
        self._overriding = lru_cache(_MOST_OVERRIDINGS)(partial(_compile, source, options))
        self._sole_stage = self._compiled.sole_stage
        program = self._compiled.program
        shapes = {
            name: tuple(map(int, shape))
            for name, shape in (options.shapes or {}).items()
            if name not in source.unneeded
        }
        check_known(program.inputs, shapes)
        self._options = replace(options, shapes=shapes or None)
        stages = [step for step in program.steps if isinstance(step, Stage)]
        self._computed = {name for stage in stages for name in stage.outputs}
        for stage in self._compiled.stages:
            stage.prepare(shapes)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by name, in order. They are new arrays, and the feeds are never written.

        An ONNX sequence is a list of arrays, and an empty optional is None.
        """
        stage = self._sole_stage
        if stage and type(feeds) is dict and (outputs := stage.run_again(feeds)) is not None:
            return outputs
        compiled = self._compiled
        if isinstance(feeds, Mapping) and feeds.keys() != compiled.program.inputs.keys():
            feeds = {name: fed for name, fed in feeds.items() if name not in self._source.unneeded}
            if overridden := frozenset(feeds).intersection(self._source.overridable):
                compiled = self._overriding(overridden)
        results = compiled.run(dense_values(compiled.program.inputs, feeds))
        # Whatever no stage has just computed may be a feed, a constant or another output.
        return {
            name: result if name in self._computed else deepcopy(result)
            for name, result in zip(compiled.program.outputs, results, strict=True)
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `glowpy.load` opens on any machine, with the state as it is now.

        Until the file is whole, an earlier one of that name stays as it was.
        """
        if any(ir_pass not in DEFAULT for ir_pass in self._options.passes):
            hint = "save it without them, and give passes= to glowpy.load"
            raise GlowError("a saved model holds no code, so it cannot keep your passes", hint=hint)
        write_snapshot(replace(self._snapshot(), options=self._options.saved), as_path(path))

    @property
    def threads(self) -> int:
        """How many threads one call may use."""
        return self._options.threads

    @property
    def inputs(self) -> Mapping[str, PortType | None]:
        """The type of each input that a call must feed."""
        return MappingProxyType(self._compiled.program.inputs)

    @property
    def outputs(self) -> Mapping[str, PortType | None]:
        """The type of each output, or None where it depends on data that only a call provides."""
        program, produced = self._compiled.program, self._compiled.produced
        types = {
            name: TensorType(data.dtype, data.shape) for name, data in program.constants.items()
        }
        known = {**program.inputs, **types, **{name: produced.get(name) for name in self._computed}}
        return MappingProxyType({name: known.get(name) for name in program.outputs})

    @property
    def functions(self) -> list[Function]:
        """The IR of each stage that has been compiled, as the back end lowered it."""
        found = (stage.function for stage in self._compiled.stages)
        return [function.clone() for function in found if function is not None]

    @property
    def ir(self) -> Function:
        """The IR of the first stage, which for most models is the only one."""
        if not (functions := self.functions):
            raise _not_yet_compiled()
        return functions[0]

    @property
    def memory_plan(self) -> MemoryPlan:
        """The first stage's arena in the latest call, or before any call at the hinted shapes."""
        for stage in self._compiled.stages:
            if (plan := stage.memory_plan) is not None:
                return plan
        raise _not_yet_compiled()

    def __getstate__(self) -> tuple[Snapshot, Options]:
        return self._snapshot(), self._options

    @postponing_forks()
    def __setstate__(self, state: tuple[Snapshot, Options]) -> None:
        snapshot, options = state
        Model.__init__(self, source_of(snapshot), options)

    def _snapshot(self) -> Snapshot:
        # Compiling gives a state a new Value, but it starts as the very same array.
        stages = self._compiled.stages
        states = {id(value.data): now for stage in stages for value, now in stage.states().items()}

        def contents(value: Value) -> Array:
            assert value.data is not None
            return states.get(id(value.data), value.data)

        snapshot = self._source.snapshot(contents)
        check_unchanged(snapshot.weights.values())
        return snapshot

    def __repr__(self) -> str:
        return f"<Model: {dict(self.inputs)} -> {dict(self.outputs)}>"


@postponing_forks()
def with_threads(model: Model, threads: int) -> Model:
    """The model compiled again. The two share their packed constants."""
    snapshot, options = model.__getstate__()
    return Model(source_of(snapshot), replace(options, threads=threads, has_default_threads=False))


@postponing_forks()
def _compile(source: Source, options: Options, overridden: frozenset[str]) -> CompiledProgram:
    return CompiledProgram(source.program(overridden), options)


def _not_yet_compiled() -> GlowError:
    problem = "this model's shapes depend on its inputs, so it is compiled by its first call"
    return GlowError(problem, hint="run it first")

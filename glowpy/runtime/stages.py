"""A stage at run time: its specialisations, and their bindings to the shapes seen so far."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.compiler.options import Options
from glowpy.compiler.pipeline import compile_stage
from glowpy.errors import GlowError
from glowpy.ir.function import Function
from glowpy.ir.value import Value
from glowpy.runtime.executable import Executable
from glowpy.runtime.feeds import solve_sizes
from glowpy.runtime.memory_plan import MemoryPlan
from glowpy.runtime.plan import Binding
from glowpy.runtime.program import Stage
from glowpy.runtime.specialisations import Premises
from glowpy.support.arrays import Array
from glowpy.support.forking import fork_safe
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Sizes
from glowpy.types.tensors import TensorType

_MOST_SPECIALISATIONS = 8
_MOST_BINDINGS = 64
# Without a hint, an input's first axis is taken for a batch and any other for a length. This only
# steers the allocator's search: no meaning and no kernel depends on it.
_TYPICAL_BATCH, _TYPICAL_LENGTH = 1, 128


@dataclass(frozen=True)
class _Specialisation:
    premise: Hashable
    guards: Sequence[Condition]
    executable: Executable
    typical: Sizes


@dataclass(frozen=True)
class _Bound:
    specialisation: _Specialisation
    binding: Binding | None
    carriers: Sequence[Array] = ()
    """Empty inputs whose shapes give symbols their values."""


class CompiledStage:
    def __init__(self, stage: Stage, options: Options, produced: dict[str, TensorType]) -> None:
        """`produced` is where all the stages of a model note their outputs' types."""
        self._stage = stage
        self._options = options
        self._produced = produced
        self._premises = Premises(stage, produced)
        self._specialisations: deque[_Specialisation] = deque(maxlen=_MOST_SPECIALISATIONS)
        self._bindings: dict[Hashable, _Bound] = {}
        self._latest: _Bound | None = None
        self._compiling = fork_safe(threading.RLock())

    @property
    def function(self) -> Function | None:
        """What ran last, or else what was compiled ahead of the first call."""
        return self._latest.specialisation.executable.function if self._latest else None

    @property
    def memory_plan(self) -> MemoryPlan | None:
        if (latest := self._latest) is None:
            return None
        if latest.binding is not None:
            return latest.binding.memory
        return latest.specialisation.executable.plan.allocator.plan(latest.specialisation.typical)

    def states(self) -> dict[Value, Array]:
        return self._latest.specialisation.executable.states() if self._latest else {}

    def prepare(self, shapes: Mapping[str, Sequence[int]]) -> None:
        """Compile ahead of the first call, unless the stage needs what only a call has."""
        types = {name: type for name, type in self._stage.inputs.items() if type is not None}
        if self._stage.fixed or len(types) < len(self._stage.inputs):
            return
        hints = solve_sizes(types, {name: shapes[name] for name in types if name in shapes})
        with suppress(SizesNeeded):
            fresh = self._specialise(ShapeEnv(types, {}, hints))
            # If every size is known, whatever a call would refuse can be refused now.
            self._latest = _Bound(
                fresh, fresh.executable.bind(hints) if fresh.typical == hints else None
            )

    def run(self, values: dict[str, Any]) -> None:
        """Add the stage's outputs to `values`, which holds its inputs."""
        stage = self._stage
        arrays = [values[name] for name in stage.inputs]
        try:
            key = _signature(arrays) + tuple([values[name].tobytes() for name in stage.fixed])
        except AttributeError:
            name = next(name for name in stage.inputs if not hasattr(values[name], "shape"))
            raise GlowError(
                f"{name!r} is used as a tensor, but is a sequence or an empty optional"
            ) from None
        if (bound := self._bindings.get(key)) is None:
            with self._compiling:
                bound = self._bind(values)
                if len(self._bindings) >= _MOST_BINDINGS:
                    del self._bindings[next(iter(self._bindings))]
                self._bindings[key] = bound
        values.update(zip(stage.outputs, self._run_bound(bound, arrays), strict=True))

    def run_again(self, feeds: dict[str, Any]) -> dict[str, Array] | None:
        """The outputs if just such inputs have been run before, so that they need no checks."""
        stage = self._stage
        try:
            arrays = [feeds[name] for name in stage.inputs]
            bound = self._bindings[_signature(arrays)]
        except (KeyError, AttributeError, TypeError):
            return None
        if len(feeds) != len(arrays):
            return None
        return dict(zip(stage.outputs, self._run_bound(bound, arrays), strict=True))

    def _run_bound(self, bound: _Bound, arrays: list[Array]) -> list[Array]:
        self._latest = bound
        assert bound.binding is not None
        arrays += bound.carriers
        return bound.specialisation.executable.run(bound.binding, arrays)

    def _bind(self, tensors: Mapping[str, Array]) -> _Bound:
        env, carriers = self._premises.of_call(tensors)
        premise = _premise(env)
        fitting = (
            known
            for known in self._specialisations
            if known.premise == premise and all(guard.holds(env.hints) for guard in known.guards)
        )
        chosen = next(fitting, None) or self._specialise(env)
        return _Bound(chosen, chosen.executable.bind(env.hints), carriers)

    def _specialise(self, env: ShapeEnv) -> _Specialisation:
        typical = dict(env.hints)
        for type in env.types.values():
            for axis, size in enumerate(type.shape):
                for name in dims.free_symbols(size):
                    typical.setdefault(name, _TYPICAL_LENGTH if axis else _TYPICAL_BATCH)
        executable = compile_stage(self._stage.source(env), typical, self._options)
        fresh = _Specialisation(_premise(env), list(env.guards), executable, typical)
        self._specialisations.append(fresh)
        self._produced.update(
            zip(self._stage.outputs, (v.type for v in executable.function.outputs), strict=True)
        )
        # A binding would keep a specialisation alive after it has been pushed out.
        kept = set(map(id, self._specialisations))
        self._bindings = {
            key: b for key, b in self._bindings.items() if id(b.specialisation) in kept
        }
        return fresh


def _signature(arrays: Sequence[Array]) -> tuple[Any, ...]:
    return tuple([(type(a), a.shape, a.dtype, a.flags.num) for a in arrays])


def _premise(env: ShapeEnv) -> Hashable:
    held = env.contents.values()
    contents = ((a.shape, tuple(a.flat) if a.dtype == object else a.tobytes()) for a in held)
    return *env.types.values(), *contents

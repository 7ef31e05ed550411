"""A stage at run time: its specialisations, and their bindings to the shapes seen so far."""

from __future__ import annotations

import random
import threading
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain, count
from operator import attrgetter
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from glowpy.errors import GlowError
from glowpy.runtime.binder import Binding
from glowpy.runtime.executable import Executable
from glowpy.runtime.feeds import solve_sizes
from glowpy.runtime.known_types import KnownTypes
from glowpy.runtime.plan import Plan
from glowpy.runtime.planner import Planner, Specialisation
from glowpy.runtime.program import Stage
from glowpy.runtime.seeding import generator_for
from glowpy.runtime.specialisations import KeyChooser, SpecialisationKey
from glowpy.support.arrays import DENSE_FLAGS, Array
from glowpy.support.forking import fork_safe
from glowpy.types.tensors import TensorType

if TYPE_CHECKING:
    from glowpy.runtime.memory_plan import MemoryPlan

_MOST_SPECIALISATIONS = 8
_MOST_BINDINGS = 64

Signature = tuple[Any, ...]
_clock = count(1)


class Bound:
    __slots__ = ("binding", "carriers", "specialisation")

    def __init__(
        self,
        specialisation: Specialisation,
        binding: Binding | None,
        carriers: Sequence[Array] = (),
    ) -> None:
        """`carriers` are empty inputs whose shapes give symbols their values."""
        self.specialisation, self.binding, self.carriers = specialisation, binding, carriers


class CompiledStage:
    def __init__(self, stage: Stage, planner: Planner, known: KnownTypes | None = None) -> None:
        """`known` is shared by all the stages of a model."""
        self._stage, self._planner, self._known = stage, planner, known or KnownTypes()
        self._keys = KeyChooser(stage, self._known)
        self.specialisations: list[Specialisation] = []
        self._bindings: dict[Hashable, Bound] = {}
        self._latest: Bound | None = None
        self._seeds: dict[str | None, random.Random] = {}
        self._seeded = WeakSet[Specialisation]()
        self._compiling = fork_safe(threading.RLock())
        declared = {name: type for name, type in stage.inputs.items() if type is not None}
        is_declared = len(declared) == len(stage.inputs) and not stage.fixed
        self._sole_key = SpecialisationKey(declared, {}) if is_declared else None
        self._good_forms: dict[Specialisation, object] = {}

    @property
    def executable(self) -> Executable | None:
        """What ran last, or else what was compiled ahead of the first call."""
        return self._latest.specialisation.executable if self._latest else None

    @property
    def memory_plan(self) -> MemoryPlan | None:
        if (latest := self._latest) is None:
            return None
        executable = latest.specialisation.executable
        if latest.binding is None:
            return executable.memory_plan(executable.binder.estimate(executable.plan.typical))
        return executable.memory_plan(latest.binding.registers)

    def prepare(self, shapes: Mapping[str, Sequence[int]]) -> None:
        """Compile ahead of the first call, unless the stage needs what only a call has."""
        if self._sole_key is None or self._stage.is_conditional:
            return
        key = SpecialisationKey(self._keys.declared_for(shapes), {})
        hints = solve_sizes(key.types, {name: shapes[name] for name in key.types if name in shapes})
        if (fresh := self._planner.specialise(self._stage, key, hints, exactly=True)) is None:
            return
        self._adopt(fresh)
        binding = None
        if fresh.executable.plan.typical == hints:  # Whatever a call would refuse is refused now.
            extents = [extent for type in key.types.values() for extent in type.shape_at(hints)]
            binding = fresh.executable.bind(extents)
        self._latest = Bound(fresh, binding)

    def run(self, values: dict[str, Any], states: Mapping[str, Array] | None = None) -> None:
        """Add the stage's outputs to `values`, which holds its inputs."""
        arrays = [values[name] for name in self._stage.inputs]
        results = self._run_bound(self.bound_to(values), arrays, (), states)
        values.update(zip(self._stage.outputs, results, strict=True))

    def bound_to(self, values: Mapping[str, Any]) -> Bound:
        """A specialisation that fits these inputs. It is compiled if need be."""
        stage = self._stage
        arrays = [values[name] for name in stage.inputs]
        try:
            call = _signature(arrays) + tuple([values[name].tobytes() for name in stage.fixed])
        except AttributeError:
            name = next(name for name in stage.inputs if not hasattr(values[name], "shape"))
            raise GlowError(
                f"{name!r} is used as a tensor, but is a sequence or an empty optional"
            ) from None
        bound = self._bindings.get(call) or self._rebind(call)
        if bound is None or not bound.specialisation.is_intact():
            with self._compiling:
                bound = self._remember(call, self._bind(values, arrays))
        return bound

    def note_use(self, bound: Bound) -> None:
        self._latest, bound.specialisation.last_use = bound, next(_clock)

    def seeds_for_a_frame(self, specialisation: Specialisation) -> list[Array]:
        """Private random generator states for one frame, so that concurrent calls need no lock."""
        states = specialisation.executable.states
        with self._compiling:
            if specialisation in self._seeded:
                self._draw(specialisation.executable.plan, states := [s.copy() for s in states])
            self._seeded.add(specialisation)
        return states

    def run_directly(
        self, feeds: dict[str, Any], into: Sequence[Array | None] = ()
    ) -> dict[str, Array] | None:
        """The outputs, unless the feeds need converting, refusing or another specialisation."""
        stage = self._stage
        try:
            arrays = [feeds[name] for name in stage.inputs]
            call = _signature(arrays)
            bound = self._bindings.get(call)
        except (KeyError, AttributeError, TypeError):
            return None
        if len(feeds) != len(arrays) or (bound is None and (bound := self._rebind(call)) is None):
            return None
        if bound.specialisation.files and not bound.specialisation.is_intact():
            return None
        # With a keyword, zip would add a twentieth to the time of a small call.
        return dict(zip(stage.outputs, self._run_bound(bound, arrays, into)))  # noqa: B905

    def _run_bound(
        self,
        bound: Bound,
        arrays: list[Array],
        into: Sequence[Array | None] = (),
        states: Mapping[str, Array] | None = None,
    ) -> list[Array]:
        if self._latest is not bound:
            self.note_use(bound)
        assert bound.binding is not None
        arrays += bound.carriers
        return bound.specialisation.executable.run(bound.binding, arrays, into, states)

    def _rebind(self, call: Signature) -> Bound | None:
        """The fast path to a new shape, which a decoder takes at every token."""
        if self._sole_key is None or not call:
            return None
        classes, shapes, dtypes, flags = zip(*call, strict=True)
        forms, extents = (classes, dtypes, flags, *map(len, shapes)), [*chain.from_iterable(shapes)]
        with self._compiling:
            for known in self.specialisations:
                if forms != self._good_forms.get(known):
                    if not all(map(_has_form, call, known.key.types.values())):
                        continue
                    self._good_forms[known] = forms
                if binding := known.executable.bind(extents):
                    return self._remember(call, Bound(known, binding))
        return None

    def _bind(self, tensors: Mapping[str, Array], arrays: Sequence[Array]) -> Bound:
        key, sizes, carriers = self._keys.of_call(tensors)
        extents = [extent for array in (*arrays, *carriers) for extent in array.shape]
        identity, damaged = key.identity, None
        for known in self.specialisations:
            if known.key.identity == identity and (binding := known.executable.bind(extents)):
                if known.is_intact():
                    return Bound(known, binding, carriers)
                damaged, sizes = known, known.executable.plan.hints
                break
        fresh = self._planner.specialise(self._stage, key, sizes, exactly=damaged is not None)
        assert fresh is not None, "a call gives every size"
        self._adopt(fresh, damaged)
        return Bound(fresh, fresh.executable.bind(extents), carriers)

    def _adopt(self, fresh: Specialisation, replaced: Specialisation | None = None) -> None:
        executable, plan = fresh.executable, fresh.executable.plan
        if replaced:
            self.specialisations.remove(replaced)
            executable.states = replaced.executable.states
        else:
            self._draw(plan, executable.states)
        if len(self.specialisations) >= _MOST_SPECIALISATIONS:
            self.specialisations.remove(min(self.specialisations, key=attrgetter("last_use")))
        self.specialisations.append(fresh)
        fresh.last_use = next(_clock)
        self._good_forms = {}
        self._known.produced.update(zip(self._stage.outputs, plan.outputs, strict=True))
        # A binding would keep a specialisation alive after it has been pushed out.
        self._bindings = {
            call: bound
            for call, bound in self._bindings.items()
            if bound.specialisation in self.specialisations
        }

    def _draw(self, plan: Plan, states: Sequence[Array]) -> None:
        """Seed the plan's generators from one stream per seed, so that no two repeat each other."""
        for position, seed in plan.seeds.items():
            if seed not in self._seeds:
                self._seeds[seed] = generator_for(seed)
            states[position][...] = self._seeds[seed].getrandbits(64)

    def _remember(self, call: Signature, bound: Bound) -> Bound:
        if len(self._bindings) >= _MOST_BINDINGS:
            self._bindings.clear()  # Binding again is cheap, and so is freeing them together.
        self._bindings[call] = bound
        return bound


def _signature(arrays: Sequence[Array]) -> Signature:
    return tuple([(type(a), a.shape, a.dtype, a.flags.num) for a in arrays])


def _has_form(signature: Signature, type: TensorType) -> bool:
    """Whether an input is a dense array of this rank and dtype. Binding checks its extents."""
    cls, shape, dtype, flags = signature
    is_dense = cls is np.ndarray and flags & DENSE_FLAGS == DENSE_FLAGS
    return is_dense and len(shape) == type.rank and dtype == type.dtype

"""Warns, once for each model, that a stage keeps being compiled again, and says why."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Mapping

from glowpy.runtime.program import Stage
from glowpy.runtime.specialisations import SpecialisationKey, identity_of
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Sizes

# A few changes of meaning, such as the ways in which two axes broadcast, are ordinary.
_MOST_QUIET_VERSIONS = 8

Guards = Mapping[Condition, str]


class RecompilationWatch:
    def __init__(self) -> None:
        self._versions = Counter[int]()
        self._latest: dict[int, tuple[SpecialisationKey, Guards]] = {}
        self._has_warned = False

    def note(self, stage: Stage, key: SpecialisationKey, sizes: Sizes, guards: Guards) -> None:
        """A call at these sizes needed another version of the stage, which has these guards."""
        earlier, self._latest[stage.number] = self._latest.get(stage.number), (key, guards)
        self._versions[stage.number] += 1
        if self._has_warned or not earlier or self._versions[stage.number] <= _MOST_QUIET_VERSIONS:
            return
        if reason := _changed_input(stage, earlier[0], key) or _broken_guard(earlier[1], sizes):
            self._has_warned = True
            count = self._versions[stage.number]
            warnings.warn(
                f"glowpy keeps compiling this model ({count} times): {reason}", stacklevel=1
            )


def _changed_input(stage: Stage, old: SpecialisationKey, new: SpecialisationKey) -> str | None:
    for name in stage.fixed:
        if identity_of(old.contents[name]) != identity_of(new.contents[name]):
            return (
                f"{stage.uses[name].where} is compiled for what {name!r} holds, which has changed"
            )
    for name in stage.inputs:
        if old.types[name] != new.types[name]:
            return f"the type of {name!r} has changed from {old.types[name]} to {new.types[name]}"
    return None


def _broken_guard(guards: Guards, sizes: Sizes) -> str | None:
    for guard, where in guards.items():
        if guard.symbols <= sizes.keys() and not guard.holds(sizes):
            names = sorted(guard.symbols)
            if dims.has_calls(guard.lhs, guard.rhs):
                return f"{where} is compiled for the value of {', '.join(names)}, which has changed"
            given = ", ".join(f"{name} = {sizes[name]}" for name in names)
            return f"{where} was compiled for {guard}, but now {given}"
    return None

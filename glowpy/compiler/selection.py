"""From what the user gives as `backend` to the one object that the pipeline works with."""

from __future__ import annotations

from copy import copy
from typing import Any, cast

from glowpy.codegen.machines import Machine
from glowpy.compiler.backend import Backend, Retargetable, Splitting, UsingWinograd, find_backend
from glowpy.compiler.device import Device, takes_everything
from glowpy.errors import GlowError
from glowpy.support.names import Names


def choose_backend(
    given: object, allows_winograd: bool = True, machine: Machine | None = None
) -> Backend | Splitting:
    """`given` is a name, an object, or a list of those. `machine` is a bundle's."""
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if not listed:
        raise GlowError("the list of back ends is empty")
    backends = [_backend(each, allows_winograd, machine) for each in listed]
    if len(backends) == 1 and takes_everything(sole := backends[0]) and hasattr(sole, "lower"):
        return cast(Backend, sole)
    from glowpy.compiler.partitioning.partitioner import Partitioner  # Most models need none.

    taken = Names()
    names = (each if isinstance(each, str) else type(each).__name__ for each in listed)
    return Partitioner(backends, [taken.fresh(name.rpartition(":")[2]) for name in names])


def _backend(given: Any, allows_winograd: bool, machine: Machine | None) -> Any:
    backend = find_backend(given) if isinstance(given, str) else given
    if isinstance(backend, type):
        raise GlowError(f"{backend.__name__} is a class", hint=f"write {backend.__name__}()")
    if not isinstance(backend, Device) and not hasattr(backend, "launches"):
        hint = "give a name, a Device, an object with the method `launches`, or a list of those"
        raise GlowError(f"{given!r} is no back end", hint=hint)
    if isinstance(backend, UsingWinograd) and not allows_winograd:
        backend = copy(backend)  # The user's object may serve other models.
        backend.allows_winograd = False
    if isinstance(backend, Retargetable) and machine:
        backend = copy(backend)
        backend.retarget(machine)
    return backend

"""Inputs and outputs that are bound to the caller's memory ahead of a run."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np

from glowpy.errors import GlowError, located, unknown
from glowpy.ort.devices import OrtDevice, check_cpu
from glowpy.ort.errors import BadUse, BadValue, recast
from glowpy.ort.values import OrtValue, OrtValueVector, array_at, contents_of
from glowpy.support.arrays import Array

if TYPE_CHECKING:
    from glowpy.ort.options import RunOptions
    from glowpy.ort.runner import Runner
    from glowpy.ort.session import InferenceSession


class IOBinding:
    """What is bound is read and written where it lies, at each run."""

    def __init__(self, session: InferenceSession) -> None:
        self._runner = session._sess
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue] = {}
        """In the order in which they were first bound."""
        self._destinations: dict[str, Array] = {}
        """The memory of the outputs for which the caller gave some."""

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in (known := self._runner.input_names):
            raise recast(unknown("input", name, known), BadUse)
        self._inputs[name] = contents_of(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        with located(f"input {name!r}"):
            check_cpu(device_type)
            self.bind_cpu_input(name, array_at(buffer_ptr, shape, element_type))

    def bind_output(
        self,
        name: str,
        device_type: str | OrtDevice = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without a buffer, each run gives it new memory on the CPU."""
        with located(f"output {name!r}"):
            if buffer_ptr is None:
                return self.bind_ortvalue_output(name, OrtValue(None))
            check_cpu(device_type)
            if element_type is None or shape is None:
                raise BadValue("a buffer needs its element_type and its shape")
            array = array_at(buffer_ptr, shape, element_type)
            return self.bind_ortvalue_output(name, OrtValue(array))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        if not isinstance(ortvalue, OrtValue):
            hint = "wrap an array with OrtValue.ortvalue_from_numpy"
            raise BadUse(f"expected an OrtValue, not a {type(ortvalue).__name__}", hint=hint)
        self._outputs[name] = ortvalue
        self._destinations.pop(name, None)
        if ortvalue.is_tensor():
            self._destinations[name] = ortvalue.numpy()

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs.values())

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        return OrtValueVector(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [deepcopy(contents_of(value)) for value in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._destinations.clear()

    def synchronize_inputs(self) -> None:
        """The CPU has nothing in flight between runs."""

    synchronize_outputs = synchronize_inputs

    def _run(self, runner: Runner, options: RunOptions | None) -> None:
        if runner is not self._runner:
            raise BadValue("this IOBinding belongs to another session")
        if not (names := list(self._outputs)):
            raise BadUse("no output is bound", hint="call bind_output first")
        try:
            results = runner.run(names, self._inputs, options, self._destinations)
        except GlowError as error:
            raise recast(error, BadUse) from None
        for name, result in zip(names, results, strict=True):
            if (destination := self._destinations.get(name)) is None:
                self._outputs[name] = OrtValue(result, runner.output_type(name))
            elif result is not destination:
                _fill(destination, result, f"output {name!r}")


SessionIOBinding = IOBinding


def _fill(destination: Array, result: Any, where: str) -> None:
    if not isinstance(result, np.ndarray):
        raise BadUse("it is not a tensor", where, "bind it without a buffer")
    if (destination.dtype, destination.shape) != (result.dtype, result.shape):
        found, bound = (f"{array.dtype} of shape {array.shape}" for array in (result, destination))
        hint = "bind a buffer that fits, or bind it without one"
        raise BadUse(f"it is {found}, but was bound to {bound}", where, hint)
    if not destination.flags.writeable:
        raise BadUse("it was bound to a read-only array", where)
    destination[...] = result

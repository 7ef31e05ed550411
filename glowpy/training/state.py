"""The training state: weights, optimiser slots, the learning rate and the step count."""

from __future__ import annotations

import numpy as np

from glowpy.ir.function import Function
from glowpy.ir.value import Storage, Value
from glowpy.support.arrays import Array, LentArray
from glowpy.support.mapped_files import aligned_copy
from glowpy.types.tensors import TensorType

LEARNING_RATE, STEPS = "optimizer/learning_rate", "optimizer/steps"


class Memory(dict[str, Array]):
    """Arrays by name. Each specialisation of the step has these very arrays as its states."""

    def add(self, name: str, initial: Array) -> None:
        """Does nothing if the name is already there."""
        if name not in self:
            self[name] = aligned_copy(initial).view(LentArray)

    def slot(self, kind: str, weight: str) -> str:
        """The name of an optimiser's slot for a weight, such as Adam's mean. It starts as zeros."""
        like = self[weight]
        self.add(name := f"optimizer/{kind}/{weight}", np.zeros(like.shape, like.dtype))
        return name

    def adopt(self, state: Value) -> Value:
        assert state.data is not None
        self.add(state.name, state.data)
        return Value(state.name, state.type, Storage.STATE, self[state.name])

    def state(self, name: str) -> Value:
        array = self[name]
        return Value(name, TensorType(array.dtype, array.shape), Storage.STATE, array)

    def declared_in(self, function: Function, name: str) -> Value:
        """The function's buffer for an array, declared now if it has none."""
        for value in function.declared:
            if value.data is self[name]:
                return value
        state = self.state(name)
        state.name = function.names.fresh(name)
        function.declared.append(state)
        return state

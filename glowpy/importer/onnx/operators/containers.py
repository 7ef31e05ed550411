"""Sequences and optionals. Each operator becomes a step that calls a function of the runtime."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from glowpy.errors import GlowError
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.source import Node
from glowpy.importer.onnx.staging import Stager
from glowpy.runtime import containers
from glowpy.runtime.program import PythonStep, Step

_GIVING_CONTAINERS: dict[str, Callable[..., Any]] = {
    "SequenceEmpty": containers.sequence_empty,
    "SequenceConstruct": containers.sequence_construct,
    "SequenceInsert": containers.sequence_insert,
    "SequenceErase": containers.sequence_erase,
    "SplitToSequence": containers.split_to_sequence,
    "Optional": containers.optional,
    "OptionalGetElement": containers.optional_get_element,
    "glowpy.Identity": containers.identity,
}
_GIVING_TENSORS: dict[str, Callable[..., Any]] = {
    "SequenceAt": containers.sequence_at,
    "SequenceLength": containers.sequence_length,
    "ConcatFromSequence": containers.concat_from_sequence,
    "OptionalHasElement": containers.optional_has_element,
}


def _register(op_type: str, function: Callable[..., Any]) -> None:
    @wraps(function)
    def make_step(stager: Stager, node: Node, attributes: dict[str, Any]) -> Step:
        if len(node.outputs) != 1:
            raise GlowError(f"it has one output, not {len(node.outputs)}")
        stager.containers.update(node.outputs if op_type in _GIVING_CONTAINERS else ())
        return PythonStep(str(node), partial(function, **attributes), node.inputs, node.outputs[0])

    # An importer's signature declares its inputs and attributes, after a first parameter.
    first = inspect.Parameter("stager", inspect.Parameter.POSITIONAL_ONLY)
    declared = inspect.signature(function).parameters.values()
    vars(make_step)["__signature__"] = inspect.Signature([first, *declared])
    imports(op_type, make_step=make_step)(make_step)


for _op_type, _function in (_GIVING_CONTAINERS | _GIVING_TENSORS).items():
    _register(_op_type, _function)

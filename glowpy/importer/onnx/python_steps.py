"""Registers the operators that run in Python, between stages."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar

from glowpy.errors import GlowError
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.staging import OnnxStager
from glowpy.importer.staging.nodes import Node
from glowpy.runtime.feeds import on_tensors
from glowpy.runtime.program import PythonStep, Step

Run: TypeAlias = Callable[..., Any]
"""Takes the node's inputs, and returns a result that shares nothing with them. It must pickle."""
F = TypeVar("F", bound=Callable[..., Run])


def python_step(
    op_type: str, *, since: int = 1, takes_maps: bool = False, gives_maps: bool = False
) -> Callable[[F], F]:
    """Decorator: given the node, its inputs' names and its attributes, it returns what to run."""

    def register(prepare: F) -> F:
        def make_step(stager: OnnxStager, node: Node, attributes: dict[str, Any]) -> Step:
            if len(node.outputs) != 1:
                raise GlowError(f"it has one output, not {len(node.outputs)}")
            stager.containers.update(node.outputs if gives_maps else ())
            run = prepare(node, *node.inputs, **attributes)
            if not stager.containers.isdisjoint(node.inputs) and not takes_maps:
                run = partial(on_tensors, run)
            return PythonStep(str(node), run, node.inputs, node.outputs[0], is_fresh=True)

        return imports(op_type, since=since, make_step=make_step)(prepare)

    return register

"""A model as the compiler takes it, whichever front end it came through."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from glowpy.compiler.guards import ShapeEnv
from glowpy.compiler.staging import stage_graph
from glowpy.errors import GlowError
from glowpy.graph.control import has_control
from glowpy.graph.graph import Graph
from glowpy.ir.function import Function
from glowpy.ir.generated import Concat
from glowpy.ir.value import Storage
from glowpy.runtime.carried import Handover
from glowpy.runtime.feeds import check_known
from glowpy.runtime.program import Program, Stage

Build = Callable[[ShapeEnv], Graph | Function]
"""Builds a stage afresh, with the environment's inputs and the stage's outputs, in order."""


class Staged(NamedTuple):
    program: Program
    builders: Sequence[Build]
    """Indexed by stage number."""


class Source:
    """A front end's model. Beyond the port names, its attributes mean what `Outline`'s do."""

    input_names: Collection[str] = ()
    output_names: Sequence[str] = ()
    overridable: Collection[str] = ()
    unneeded: Collection[str] = ()
    description: Mapping[str, Any] | None = None
    may_declare_precision = True
    """Whether a node may ask for lower precision. If not, `precision="declared"` is a no-op."""

    def staged(self, overridden: Collection[str], is_whole: bool = False) -> Staged:
        """Split it into stages, with the `overridden` initializers as inputs.

        With `is_whole`, a size that only kernels can compute is compiled in, and cuts no stage.
        """
        raise NotImplementedError

    def handover(self, output: str, input: str) -> Handover:
        """How a carried output derives from its input. The default claims nothing."""
        return Handover()

    def inferred_outputs(self) -> Sequence[Any]:
        """The outputs of `description`, which must exist, with their inferred types."""
        raise NotImplementedError


class BuiltSource(Source):
    """A graph or a function. It is one stage, unless it is a graph that branches or loops."""

    def __init__(self, model: Graph | Function, wanted: Sequence[str] | None) -> None:
        self.built = built = model.clone()
        if isinstance(built, Function):
            built.verify()
            inputs, outputs = built.inputs, [value.name for value in built.outputs]
        else:
            if wanted is not None:
                named = {v.name: v for node in built.nodes for v in node.results} | built.outputs
                check_known(named, wanted, "tensor")
                built.outputs = {name: named[name] for name in wanted}
            inputs, outputs = list(built.inputs.values()), list(built.outputs)
        for value in inputs:
            if value.storage is Storage.INOUT:
                hint = "declare a state, or an input and an output that carry= pairs"
                raise GlowError("a call never writes its feeds", f"inout {value}", hint)
        check_known(outputs, wanted or (), "output")
        types = {value.name: value.type for value in inputs}
        self.program = Program(types, [Stage(0, types, outputs)], list(wanted or outputs))
        self.input_names, self.output_names = list(types), self.program.outputs
        self._stages: Sequence[Graph | Function] = [built]
        if isinstance(built, Graph) and has_control(built):
            self.program, self._stages = stage_graph(built)

    def staged(self, overridden: Collection[str], is_whole: bool = False) -> Staged:
        return Staged(self.program, [partial(_copy_of, stage) for stage in self._stages])

    def handover(self, output: str, input: str) -> Handover:
        if not isinstance(graph := self.built, Graph) or has_control(graph):
            return Handover()
        value, axes = graph.outputs[output], set[int]()
        while node := graph.producer(value, Concat):
            value, axes = node.inputs[0], {*axes, node.axis}
        if value is not graph.inputs[input] or len(axes) > 1:
            joins = (node for node in graph.users(graph.inputs[input]) if isinstance(node, Concat))
            return Handover(joined_axes=frozenset(node.axis for node in joins))
        return Handover(axes.pop()) if axes else Handover(is_kept=True)


def _copy_of(built: Graph | Function, env: ShapeEnv) -> Graph | Function:
    return built.clone()

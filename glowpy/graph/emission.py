"""Turns nodes into instructions by giving each result a buffer."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from glowpy.errors import GlowError
from glowpy.graph.control import has_control
from glowpy.graph.graph import Graph
from glowpy.graph.scheduler import schedule
from glowpy.graph.updates import with_updates_in_place
from glowpy.ir.function import Function
from glowpy.ir.generated import Copy, TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.lifetimes import tighten_lifetimes
from glowpy.ir.value import Storage, Value


def emit(graph: Graph) -> Function:
    """The graph as a function, whose inputs and outputs are in the graph's order."""
    if has_control(graph):
        problem = "it branches or loops, so it is not one function, and can only be compiled whole"
        raise GlowError(problem, f"graph {graph.name}")
    function = Function(graph.name)
    function.requirements.include(graph.requirements)
    emitter = Emitter(graph, function)
    for value in graph.inputs.values():
        emitter.buffers[value] = function.declare(Value(value.name, value.type, value.storage))
    outputs = [
        (value, emitter.declare(name, value, Storage.OUTPUT))
        for name, value in graph.outputs.items()
    ]
    for state in graph.states():
        emitter.buffers[state] = emitter.declare(state.name, state, Storage.STATE)
    nodes, emitter.in_place = with_updates_in_place(graph, schedule(graph))
    function.instructions = list(emitter.emit(nodes, outputs))
    # The other updates are copied last, so that every node sees a state as the call found it.
    function.instructions += (
        Copy(emitter.buffers[state], emitter.buffers[result])
        for state, result in graph.next_states().items()
        if result not in emitter.in_place
    )
    tighten_lifetimes(function)
    return function


class Emitter:
    """Emits instructions without allocations, which `tighten_lifetimes` then places."""

    def __init__(self, graph: Graph, function: Function) -> None:
        self.graph = graph
        self.function = function
        self.buffers: dict[Value, Value] = {}
        self.in_place: Collection[Value] = ()
        """The results that take the buffer of the value that they update."""

    def declare(self, name: str, like: Value, storage: Storage) -> Value:
        data = like.data if storage in (Storage.CONSTANT, Storage.STATE) else None
        value = Value(self.function.names.fresh(name or "unnamed"), like.type, storage, data)
        self.function.declared.append(value)
        return value

    def emit(
        self, nodes: Iterable[Instruction], destinations: Iterable[tuple[Value, Value]]
    ) -> Iterator[Instruction]:
        """The nodes, with each listed value ending up in the buffer paired with it."""
        copied = []
        for value, buffer in destinations:
            source = self._reshaped_from(value)
            is_computed = source.storage is Storage.ACTIVATION and source in self.graph.producers
            if not is_computed or source in self.buffers or source in self.in_place:
                copied.append((value, buffer))
            elif source.type == buffer.type:
                self.buffers[source] = buffer
            else:
                self.buffers[source] = view = self._temporary(source, Storage.VIEW)
                yield TensorView(view, buffer, ty=source.type)
        for node in nodes:
            for value in self.graph.arguments(node):
                self.buffer_of(value)
            for result in node.results:
                if result in self.in_place:
                    self.buffers[result] = self.buffers[self.graph.starts_as[result]]
                    continue
                if result not in self.buffers:
                    self.buffers[result] = self._temporary(result, result.storage)
                if result in self.graph.starts_as:
                    start = self.buffers[self.graph.starts_as[result]]
                    yield Copy(self.buffers[result], start, name=node.name)
            yield node.clone(self.buffers)
        for value, buffer in copied:
            yield Copy(buffer, self.buffer_of(value))

    def _reshaped_from(self, value: Value) -> Value:
        while (
            view := self.graph.producer(value, TensorView)
        ) and view.ty.size == view.src.type.size:
            value = view.src
        return value

    def _temporary(self, like: Value, storage: Storage) -> Value:
        return Value(self.function.names.fresh(like.name), like.type, storage)

    def buffer_of(self, value: Value) -> Value:
        if value not in self.buffers:
            if value.storage is not Storage.CONSTANT:
                raise GlowError(f"{value} belongs to another graph", f"graph {self.graph.name}")
            self.buffers[value] = self.declare(value.name, value, Storage.CONSTANT)
        return self.buffers[value]

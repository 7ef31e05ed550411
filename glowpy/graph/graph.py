"""A graph of nodes. A node is an instruction whose results are values that it alone defines."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple, TypeVar, overload

from glowpy.errors import GlowError
from glowpy.ir.fields import Role
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import LASTING, Storage, Value
from glowpy.types.conditions import Requirements
from glowpy.types.kinds import ElemKind

Node = TypeVar("Node", bound=Instruction)


class InPlace(NamedTuple):
    """An input whose memory may be written, and the output that is wanted there, if any."""

    input: str
    output: str | None
    axis: int | None = None
    """The axis along which it can grow, if any. The input `marker` then gives the length."""
    marker: str = ""
    kind: ElemKind | None = None
    """The dtype of a growable buffer, if it differs from the input's."""


class Graph:
    """Build one with `Builder`."""

    def __init__(self, name: str = "main") -> None:
        self.name = name
        self.inputs: dict[str, Value] = {}
        self.outputs: dict[str, Value] = {}
        self.nodes: list[Instruction] = []
        """Every node comes after those that it reads."""
        self.requirements = Requirements()
        self.producers: dict[Value, Instruction] = {}
        self.starts_as: dict[Value, Value] = {}
        """For the result that an InOut operand holds, the value that the node updates to get it."""
        self.rearrangements: list[Instruction] = []
        """Nodes that made one constant of another as they were added. Gradients pass through."""
        self.source_kinds: dict[str, str] = {}
        """Each node's operator in the imported model, such as "Gemm", by the node's name."""
        self.in_place: Sequence[InPlace] = ()
        """The updates that the pass `in_place` should try to make in place."""
        self._untaken: deque[Instruction] = deque()

    def append(self, node: Instruction) -> None:
        self.nodes.append(node)
        for result in node.results:
            self.producers[result] = node

    def __iter__(self) -> Iterator[Instruction]:
        """The nodes, each as it reads when its turn comes, so that a loop may edit the graph."""
        return filter(None, map(self._current, tuple(self.nodes)))

    @overload
    def producer(self, value: Value) -> Instruction | None: ...
    @overload
    def producer(self, value: Value, op: type[Node]) -> Node | None: ...
    def producer(self, value: Value, op: type[Instruction] = Instruction) -> Instruction | None:
        """The node that defines `value`, if there is one and it is of this class."""
        node = self.producers.get(value)
        return node if isinstance(node, op) else None

    def users(self, value: Value) -> list[Instruction]:
        """The nodes that read `value`, in order."""
        return [node for node in (*self.nodes, *self._untaken) if value in self.arguments(node)]

    def replace(self, old: Value, new: Value) -> None:
        """Give `new` to the outputs and nodes that had `old`, but for those that compute `new`."""
        for value in (old, new):
            if not isinstance(value, Value):
                hint = "a node's values are its `results`"
                raise GlowError(f"expected a value, not {value!r}", f"graph {self.name}", hint)
            if not self.has(value):
                raise GlowError(f"{value} is not in the graph {self.name}")
        if new.type != old.type:
            raise GlowError(f"{new} is {new.type}, so it cannot replace {old}, which is {old.type}")
        needed = self._ancestors(new)
        if first := next((node for node in self.users(old) if node not in needed), None):
            at = self.nodes.index(first)
            moved = [node for node in self.nodes[at:] if node in needed]
            later = (self.reading(n, {old: new}) for n in self.nodes[at:] if n not in needed)
            self.set_nodes([*self.nodes[:at], *moved, *later])
        self.outputs = {name: new if v is old else v for name, v in self.outputs.items()}

    def substitute(self, values: Mapping[Value, Value]) -> None:
        """Replace values in all nodes and outputs. No node of this graph may define them."""
        self.set_nodes([self.reading(node, values) for node in self.nodes])
        self.outputs = {name: values.get(v, v) for name, v in self.outputs.items()}

    def erase(self, node: Instruction) -> None:
        """Remove a node whose results nothing uses."""
        if not isinstance(node, Instruction):
            hint = "`producer(value)` gives a value's node"
            raise GlowError(f"expected a node, not {node!r}", f"graph {self.name}", hint)
        if (current := self._current(node)) is None:
            raise GlowError(f"it is not in the graph {self.name}", node)
        for result in current.results:
            if self.users(result) or result in self.outputs.values():
                raise GlowError(f"{result} is still used", node, "`replace` it first")
        self.set_nodes([each for each in self.nodes if each is not current])

    def has(self, value: Value) -> bool:
        """Whether the value is in this graph. A constant or a state is in any that reads it."""
        is_held = value.storage in (Storage.CONSTANT, Storage.STATE)
        return is_held or value in self.producers or value in self.inputs.values()

    def undefined(self) -> list[Value]:
        """The free values: those of another graph that it reads, as a loop's body may."""
        return [value for value in self._used() if not self.has(value)]

    def verify(self) -> None:
        """Raise `GlowError` unless the graph is as a builder would have left it."""
        for node in self.nodes:
            node.verify()
            for value in (v for field, v in node.uses if field.role is Role.INOUT):
                if value not in self.starts_as or self.starts_as[value].type != value.type:
                    raise GlowError(f"{value} updates no value of its own type", node)
        defined = {*self.inputs.values(), *self.constants(), *self.states()}
        for node in self.nodes:
            for value in self.arguments(node):
                if value not in defined:
                    raise GlowError(f"it reads {value}, which no earlier node has computed", node)
            for value in node.results:
                if value in defined:
                    raise GlowError(f"it defines {value} a second time", node)
                defined.add(value)
        for name, value in self.outputs.items():
            if value not in defined:
                raise GlowError(f"no node computes {value}", f"output {name!r}")

    def _current(self, node: Instruction) -> Instruction | None:
        """The node's current version. Nodes are immutable, so an edit replaces one by a copy."""
        if node.results:
            return self.producers.get(node.results[0])
        return node if node in self.nodes else None

    def _ancestors(self, value: Value) -> set[Instruction]:
        wanted, found = {value}, set()
        for node in reversed(self.nodes):
            if not wanted.isdisjoint(node.results):
                wanted.update(self.arguments(node))
                found.add(node)
        return found

    def reading(self, node: Instruction, values: Mapping[Value, Value]) -> Instruction:
        """The node with these values swapped, among them any that it updates."""
        for result in node.results:
            if (start := self.starts_as.get(result)) is not None:
                self.starts_as[result] = values.get(start, start)
        return node if values.keys().isdisjoint(node.reads) else node.clone(values)

    def arguments(self, node: Instruction) -> Sequence[Value]:
        """The values that the node reads."""
        if not self.starts_as or self.starts_as.keys().isdisjoint(node.writes):
            return node.reads
        return [self.starts_as[v] if f.is_written else v for f, v in node.uses if f.is_read]

    def constants(self) -> list[Value]:
        return [value for value in self._used() if value.storage is Storage.CONSTANT]

    def states(self) -> list[Value]:
        return [value for value in self._used() if value.storage is Storage.STATE]

    def held(self) -> list[Value]:
        """The constants and states as they were given to the builder, before any rearrangement."""
        sources = (node.reads[0] for node in self.rearrangements)
        made = {node.results[0] for node in self.rearrangements}
        every = dict.fromkeys((*self.states(), *self.constants(), *sources))
        return [value for value in every if value not in made]

    def _used(self) -> list[Value]:
        arguments = (value for node in self.nodes for value in self.arguments(node))
        return list(dict.fromkeys((*arguments, *self.outputs.values())))

    def state_updates(self) -> dict[Value, Value]:
        """The results that update a state or an update of one, in order, each with that state."""
        updates: dict[Value, Value] = {}
        superseded: set[Value] = set()
        written = chain.from_iterable(map(attrgetter("writes"), self.nodes))
        for result in filter(self.starts_as.__contains__, written) if self.starts_as else ():
            start = self.starts_as[result]
            state = updates.get(start, start)
            if state.storage not in LASTING:
                continue
            if start in superseded:
                problem = f"the state {state} is already updated from {start} by another node"
                hint = "update that node's result, or else a `copy`, which does not last"
                raise GlowError(problem, self.producers[result], hint)
            superseded.add(start)
            updates[result] = state
        return updates

    def next_states(self) -> dict[Value, Value]:
        """For each state that is updated, what the next call finds in it."""
        return {state: result for result, state in self.state_updates().items()}

    def lasting(self) -> set[Value]:
        """The values that outlive a call: the outputs and the states' next contents."""
        return {*self.outputs.values(), *self.next_states().values()}

    def remove_dead_nodes(self) -> None:
        live, kept = self.lasting(), []
        for node in reversed(self.nodes):
            if node.side_effects or not live.isdisjoint(node.results):
                live.update(self.arguments(node))
                kept.append(node)
        self.set_nodes(kept[::-1])

    def take_nodes(self) -> Iterator[Instruction]:
        """Remove and yield each node, for a pass that adds them anew. `users` sees the rest."""
        self._untaken, self.nodes = deque(self.nodes), []
        while self._untaken:
            yield self._untaken[0]
            self._untaken.popleft()

    def set_nodes(self, nodes: list[Instruction]) -> None:
        self.nodes = nodes
        self.producers = {result: node for node in nodes for result in node.results}

    def clone(self) -> Graph:
        """A copy that can be rewritten on its own. It shares the values and nodes."""
        twin = Graph(self.name)
        twin.inputs, twin.outputs = dict(self.inputs), dict(self.outputs)
        twin.rearrangements, twin.in_place = list(self.rearrangements), self.in_place
        twin.starts_as, twin.source_kinds = dict(self.starts_as), dict(self.source_kinds)
        twin.requirements.include(self.requirements)
        twin.set_nodes(list(self.nodes))
        return twin

    def dump(self, *, constants: bool | None = None) -> str:
        """The graph as text that `parse` reads. `constants` is as for `Function.dump`."""
        from glowpy.graph.text import distinctly_named, format_graph  # Which needs this class.

        return format_graph(self, constants, distinctly_named(self))

    def __str__(self) -> str:
        return self.dump()

    def __repr__(self) -> str:
        return f"<Graph {self.name}: {len(self.nodes)} nodes>"

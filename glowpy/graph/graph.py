"""A graph of nodes. A node is an instruction whose results are values that it alone defines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from glowpy.errors import GlowError
from glowpy.ir.instruction import Instruction
from glowpy.ir.text import printer
from glowpy.ir.value import Storage, Value, quoted
from glowpy.support.names import Names
from glowpy.types.conditions import Requirements

Node = TypeVar("Node", bound=Instruction)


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
        """By a node's name, the kind that it had in the imported model, such as "Gemm"."""

    def append(self, node: Instruction) -> None:
        self.nodes.append(node)
        for result in node.results:
            self.producers[result] = node

    def producer(self, value: Value, kind: type[Node]) -> Node | None:
        """The node that defines `value`, if it is of this class."""
        node = self.producers.get(value)
        return node if isinstance(node, kind) else None

    def arguments(self, node: Instruction) -> Sequence[Value]:
        """The values that the node reads."""
        if not self.starts_as or self.starts_as.keys().isdisjoint(node.writes):
            return node.reads
        return [self.starts_as[v] if f.is_written else v for f, v in node.uses if f.is_read]

    def constants(self) -> list[Value]:
        return self._used(Storage.CONSTANT)

    def states(self) -> list[Value]:
        return self._used(Storage.STATE)

    def held(self) -> list[Value]:
        """The constants and states as they were given to the builder, before any rearrangement."""
        sources = (node.reads[0] for node in self.rearrangements)
        made = {node.results[0] for node in self.rearrangements}
        every = dict.fromkeys((*self.states(), *self.constants(), *sources))
        return [value for value in every if value not in made]

    def _used(self, storage: Storage) -> list[Value]:
        arguments = (value for node in self.nodes for value in self.arguments(node))
        used = dict.fromkeys((*arguments, *self.outputs.values()))
        return [value for value in used if value.storage is storage]

    def state_updates(self) -> dict[Value, Value]:
        """The results that update a state or an update of one, in order, each with that state."""
        updates: dict[Value, Value] = {}
        superseded: set[Value] = set()
        written = chain.from_iterable(map(attrgetter("writes"), self.nodes))
        for result in filter(self.starts_as.__contains__, written) if self.starts_as else ():
            start = self.starts_as[result]
            state = updates.get(start, start)
            if state.storage is not Storage.STATE:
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
        """What outlives a call."""
        return {*self.outputs.values(), *self.next_states().values()}

    def remove_dead_nodes(self) -> None:
        live, kept = self.lasting(), []
        for node in reversed(self.nodes):
            if node.side_effects or not live.isdisjoint(node.results):
                live.update(self.arguments(node))
                kept.append(node)
        self.set_nodes(kept[::-1])

    def set_nodes(self, nodes: list[Instruction]) -> None:
        self.nodes = nodes
        self.producers = {result: node for node in nodes for result in node.results}

    def clone(self) -> Graph:
        """A copy that can be rewritten on its own. It shares the values and nodes."""
        twin = Graph(self.name)
        twin.inputs, twin.outputs = dict(self.inputs), dict(self.outputs)
        twin.rearrangements = list(self.rearrangements)
        twin.starts_as, twin.source_kinds = dict(self.starts_as), dict(self.source_kinds)
        twin.requirements.include(self.requirements)
        twin.set_nodes(list(self.nodes))
        return twin

    def __str__(self) -> str:
        """Values that share a name are told apart by a number."""
        declared, names = [*self.inputs.values(), *self.constants(), *self.states()], Names()
        shown = {v: replace(v, name=names.fresh(v.name)) for v in (*declared, *self.producers)}
        lines = [printer.format_declaration(shown[value], constants=False) for value in declared]
        lines += printer.format_requirements(self.requirements)
        for node in self.nodes:
            updated = (self.starts_as[value] for value in node.results if value in self.starts_as)
            origins = "".join(f" from {shown.get(value, value)}" for value in updated)
            lines.append(printer.format_node(node.clone(shown)) + origins)
        lines += (f"output {quoted(name)} = {shown.get(v, v)}" for name, v in self.outputs.items())
        return f"graph {quoted(self.name)} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

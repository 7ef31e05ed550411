"""Applies local rules to a graph until none fires."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Storage, Value

_MOST_SWEEPS = 16


class Rewriter(Builder):
    """The builder that a rule gets. It also knows how often each value is used."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.use_counts = Counter(value for node in graph.nodes for value in graph.arguments(node))
        self.use_counts.update(graph.outputs.values())
        self._state_updates = graph.state_updates()

    def is_state(self, value: Value) -> bool:
        """Whether an update of the value would last until the next call."""
        return value.storage is Storage.STATE or value in self._state_updates

    def has_one_use(self, value: Value) -> bool:
        """For judging whether a rule pays. Nodes are pure, so no rule needs it to be right."""
        return self.use_counts[value] <= 1


@dataclass(frozen=True)
class Rule:
    """Gives a simpler value for a node's one result, or declines with None before building.

    It never sees a node that has side effects or updates a value.
    """

    root: type[Instruction]
    apply: Callable[[Rewriter, Any], Value | None]


class Rules(list[Rule]):
    def on(self, *roots: type[Instruction]) -> Callable[[Callable[..., Value | None]], Any]:
        """Decorator: add a rule for nodes of these classes."""

        def register(apply: Callable[..., Value | None]) -> Callable[..., Value | None]:
            self.extend(Rule(root, apply) for root in roots)
            return apply

        return register


def rewrite_graph(graph: Graph, rules: Sequence[Rule]) -> None:
    """Also merges nodes that are the same, and drops those that are dead."""
    graph.remove_dead_nodes()
    for _ in range(_MOST_SWEEPS):
        if not sweep(graph, rules, {}):
            break


def sweep(graph: Graph, rules: Sequence[Rule], replaced: dict[Value, Value]) -> bool:
    """Rebuild the graph once, with the values in `replaced` swapped. Returns whether it changed."""
    g = Rewriter(graph)
    kinds = {type(node) for node in graph.nodes}
    rules_for = {kind: [rule for rule in rules if issubclass(kind, rule.root)] for kind in kinds}
    seen: dict[Hashable, tuple[Value, ...]] = {}
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        if node.results and all(result in replaced for result in node.results):
            continue
        g.origin = node.name
        for result in node.results:
            if (start := graph.starts_as.get(result)) is not None and start in replaced:
                graph.starts_as[result] = _new_start(g, start, replaced[start])
        if not replaced.keys().isdisjoint(node.reads):
            node = node.clone(
                {v: replaced[v] for v in node.reads if v in replaced and v not in node.results}
            )
        key = _identity(graph, node)
        if (results := seen.get(key)) is None:
            seen[key] = results = _rewritten(g, node, rules_for[type(node)])
        for old, new in zip(node.results, results, strict=True):
            if new is not old:
                replaced[old] = new
                g.use_counts[new] += g.use_counts[old]
    graph.outputs = {name: replaced.get(value, value) for name, value in graph.outputs.items()}
    graph.remove_dead_nodes()
    return bool(replaced)


def _new_start(g: Rewriter, old: Value, new: Value) -> Value:
    """An update of a value that merely equals a state must not become an update of the state."""
    return g.copy(new) if g.is_state(new) and not g.is_state(old) else new


def _rewritten(g: Rewriter, node: Instruction, rules: Sequence[Rule]) -> tuple[Value, ...]:
    if len(node.results) == 1 and not node.side_effects and node.results[0] not in node.reads:
        (old,) = node.results
        g.graph.producers[old] = node  # Patterns start from the node as it now reads.
        for rule in rules:
            built = len(g.graph.nodes)
            if (new := rule.apply(g, node)) is None:
                continue
            if new.type != old.type:
                # The shapes are equal by a requirement, but the value's users need its spelling.
                assert new.type.kind is old.type.kind, f"{rule.apply.__name__} changed a kind"
                new = g.reshape(new, old.type.shape)
            if len(g.graph.nodes) > built and new in g.graph.nodes[-1].results:
                new.name = old.name
            return (new,)
    return g.add_node(node)


def _identity(graph: Graph, node: Instruction) -> Hashable:
    """Equal for nodes that compute the same. The members' text tells 0.0 from -0.0."""
    if node.side_effects:
        return node
    operands = tuple(field.name for field, _ in node.uses), tuple(graph.arguments(node))
    return id(type(node)), operands, repr(node.members), tuple(v.type for v in node.results)

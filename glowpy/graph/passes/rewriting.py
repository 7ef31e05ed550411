"""Applies local rules to a graph until none fires."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.instruction import Instruction, signature
from glowpy.ir.value import Storage, Value

_MOST_SWEEPS = 16


class Rewriter(Builder):
    """The builder that a rule gets. It also knows how often each value is used."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.use_counts = Counter(chain.from_iterable(map(graph.arguments, graph.nodes)))
        self.use_counts.update(graph.outputs.values())
        self._state_updates = graph.state_updates()

    def is_state(self, value: Value) -> bool:
        """Whether an update of the value would last until the next call."""
        return value.storage is Storage.STATE or value in self._state_updates

    def has_one_use(self, value: Value) -> bool:
        """For judging whether a rule pays. Nodes are pure, so no rule needs it to be right."""
        return self.use_counts[value] <= 1


class Rule(NamedTuple):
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


class _RulesByClass(dict[type[Instruction], list[Rule]]):
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules

    def __missing__(self, kind: type[Instruction]) -> list[Rule]:
        self[kind] = found = [rule for rule in self._rules if issubclass(kind, rule.root)]
        return found


class _Identities(dict[Instruction, Hashable]):
    """Keys that are equal for nodes that compute the same, for merging common subexpressions."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __missing__(self, node: Instruction) -> Hashable:
        key = node if node.side_effects else (signature(node), *self._graph.arguments(node))
        self[node] = key
        return key


def rewrite_graph(graph: Graph, rules: Sequence[Rule]) -> None:
    """Also merges nodes that are the same, and drops those that are dead."""
    graph.remove_dead_nodes()
    by_class, identities = _RulesByClass(rules), _Identities(graph)
    for _ in range(_MOST_SWEEPS):
        before = graph.nodes
        has_changed = _sweep(graph, by_class, identities, {})
        if has_changed or graph.nodes != before:
            graph.remove_dead_nodes()
        if not has_changed:
            break


def sweep(graph: Graph, rules: Sequence[Rule], replaced: dict[Value, Value]) -> bool:
    """Rebuild the graph once, with the values in `replaced` swapped. Returns whether it changed."""
    has_changed = _sweep(graph, _RulesByClass(rules), _Identities(graph), replaced)
    graph.remove_dead_nodes()
    return has_changed


def _sweep(
    graph: Graph, rules: _RulesByClass, identities: _Identities, replaced: dict[Value, Value]
) -> bool:
    g, stale = Rewriter(graph), replaced.keys()
    seen: dict[Hashable, tuple[Value, ...]] = {}
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        if not stale.isdisjoint(node.results) and stale >= set(node.results):
            continue
        g.origin = node.name
        if not stale.isdisjoint(graph.arguments(node)):
            node = _with_replaced_arguments(g, node, replaced)
        key = identities[node]
        if (results := seen.get(key)) is None:
            seen[key] = results = _rewritten(g, node, rules[type(node)])
        if results is not node.results:
            for old, new in zip(node.results, results, strict=True):
                if new is not old:
                    replaced[old] = new
                    g.use_counts[new] += g.use_counts[old]
    graph.outputs = {name: replaced.get(value, value) for name, value in graph.outputs.items()}
    return bool(replaced)


def _with_replaced_arguments(
    g: Rewriter, node: Instruction, replaced: dict[Value, Value]
) -> Instruction:
    """A new node, even if only what it updates has changed, since its identity has."""
    starts_as = g.graph.starts_as
    for result in node.results:
        if (start := starts_as.get(result)) is not None and start in replaced:
            starts_as[result] = _new_start(g, start, replaced[start])
    return node.clone(
        {v: replaced[v] for v in node.reads if v in replaced and v not in node.results}
    )


def _new_start(g: Rewriter, old: Value, new: Value) -> Value:
    """An update of a value that merely equals a state must not become an update of the state."""
    return g.copy(new) if g.is_state(new) and not g.is_state(old) else new


def _rewritten(g: Rewriter, node: Instruction, rules: Sequence[Rule]) -> tuple[Value, ...]:
    results = node.results
    if rules and len(results) == 1 and not node.side_effects and results[0] not in node.reads:
        (old,) = results
        g.graph.producers[old] = node  # Patterns start from the node as it now reads.
        built = len(g.graph.nodes)
        for rule in rules:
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

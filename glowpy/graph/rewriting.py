"""Applies local rules to a graph until none fires."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain

from glowpy.errors import GlowError
from glowpy.graph.builder import Builder
from glowpy.graph.control import Control
from glowpy.graph.graph import Graph
from glowpy.graph.rules import Rule, check_rewrites
from glowpy.ir.instruction import Instruction, signature
from glowpy.ir.observer import verify_after
from glowpy.ir.operators import lending
from glowpy.ir.value import LASTING, Value
from glowpy.types.conditions import Requirements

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
        return value.storage in LASTING or value in self._state_updates

    def has_one_use(self, value: Value) -> bool:
        """A profitability hint only: nodes are pure, so no rule's correctness depends on it."""
        return self.use_counts[value] <= 1


class _RulesByClass(dict[type[Instruction], list[Rule]]):
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules

    def __missing__(self, kind: type[Instruction]) -> list[Rule]:
        self[kind] = found = [rule for rule in self._rules if issubclass(kind, rule.pattern.roots)]
        return found


class _Identities(dict[Instruction, Hashable]):
    """Keys that are equal for nodes that compute the same, for merging common subexpressions."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __missing__(self, node: Instruction) -> Hashable:
        key = node if node.side_effects else (signature(node), *self._graph.arguments(node))
        self[node] = key
        return key


def apply_rewrites(graph: Graph, rewrites: Sequence[Rule]) -> None:
    """Edit the graph as `glowpy.compile(graph, rewrites=...)` would before its own passes."""
    check_rewrites(rewrites)
    if not isinstance(graph, Graph):
        raise GlowError(f"expected a Graph, not {type(graph).__name__}")
    twin = graph.clone()  # A rule that raises leaves the graph as it was.
    for place, node in enumerate(twin.nodes):
        if isinstance(node, Control):
            twin.nodes[place] = node.with_bodies(bodies := [body.clone() for body in node.bodies])
            for body in bodies:
                apply_rewrites(body, rewrites)
    if not rewrite_graph(twin, rewrites):
        problem = f"the rewrites still change the graph after {_MOST_SWEEPS} rounds"
        hint = "a rewrite must not match what it builds, nor undo another"
        raise GlowError(problem, ", ".join(map(str, rewrites)), hint)
    verify_after("rewrite", twin)
    vars(graph).update(vars(twin))


def rewrite_graph(graph: Graph, rules: Sequence[Rule]) -> bool:
    """Rewrite to a fixed point, with CSE and dead-code removal. False if none is reached."""
    graph.remove_dead_nodes()
    by_class, identities = _RulesByClass(rules), _Identities(graph)
    for _ in range(_MOST_SWEEPS):
        before = graph.nodes
        has_changed = _sweep(graph, by_class, identities, {})
        if has_changed or graph.nodes != before:
            graph.remove_dead_nodes()
        if not has_changed:
            return True
    return False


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
    for node in graph.take_nodes():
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
    if rules and node.results and not node.side_effects:
        for result in node.results:
            g.graph.producers[result] = node  # Patterns start from the node as it now reads.
        built = len(g.graph.nodes)
        for rule in rules:
            if results := (_apply_own if rule.is_own else _apply_foreign)(g, rule, node):
                added = g.graph.nodes[-1].results if len(g.graph.nodes) > built else ()
                for old, new in zip(node.results, results, strict=True):
                    if new in added:
                        new.name = old.name
                return results
    return g.add_node(node)


def _apply_own(g: Rewriter, rule: Rule, node: Instruction) -> tuple[Value, ...]:
    """Apply a built-in rule. It declines before it builds, and takes single-result nodes only."""
    old = node.results[0]
    if len(node.results) > 1 or old in node.reads or (new := rule.apply(g, node)) is None:
        return ()
    if new.type != old.type:
        # The shapes are equal by a requirement, but the value's users need its spelling.
        assert new.type.kind is old.type.kind, f"{rule} changed a kind"
        new = g.reshape(new, old.type.shape)
    return (new,)


def _apply_foreign(g: Rewriter, rule: Rule, node: Instruction) -> tuple[Value, ...]:
    """Apply a user's rule. What it builds before declining is undone, and its result checked."""
    graph, wanted = g.graph, [v for field, v in node.uses if field.is_result and not field.scratch]
    if any(map(g.is_state, wanted)):
        return ()
    built, required = len(graph.nodes), Requirements(graph.requirements)
    try:
        with lending(g):
            returned = rule.apply(g, node)
        given = list(returned) if isinstance(returned, list | tuple) else [returned]
        if returned is None or given == wanted:
            while len(graph.nodes) > built:
                for result in graph.nodes.pop().results:
                    del graph.producers[result]
            graph.requirements = required
            return ()
        if len(given) != len(wanted) or not all(isinstance(new, Value) for new in given):
            hint = f"return {len(wanted)} of the builder's values, or None to decline"
            raise GlowError(f"it returned {returned!r}", hint=hint)
        read = (value for added in graph.nodes[built:] for value in graph.arguments(added))
        if not {*read, *given}.isdisjoint(wanted):
            hint = "build the replacement from the node's inputs"
            raise GlowError("it uses the result that it replaces", hint=hint)
        fitted = {
            old: g.fitted(new, old.type, f"it gives {new.type} in place of {old.type}")
            for old, new in zip(wanted, given, strict=True)
        }
    except GlowError as error:
        where = ": ".join(filter(None, (f"{rule} at {node}", error.where)))
        raise GlowError(error.problem, where, error.hint) from error
    return tuple(fitted.get(old, old) for old in node.results)

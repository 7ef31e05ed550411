"""Reverse-mode differentiation of a graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from glowpy.errors import GlowError, located, unknown
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.instruction import Instruction
from glowpy.ir.operators import lending
from glowpy.ir.value import Value

Gradients = Sequence[Value | None]
"""One for each value that a node reads, in order. None means zero, and may be left off the end."""

Rule = Callable[..., Gradients]
R = TypeVar("R", bound=Rule)

_RULES: dict[type[Instruction], Rule] = {}


def gradient(*ops: type[Instruction]) -> Callable[[R], R]:
    """Decorator: the function is the rule that differentiates these instructions.

    It gets a graph builder, the node, and the gradient of each result, which is None for a result
    that the loss does not depend on. It returns a list with the gradient of each value that the
    node reads, in operand order. None stands for zero, and may be left off the end.
    """
    if not ops or not all(isinstance(op, type) and issubclass(op, Instruction) for op in ops):
        raise GlowError("@gradient takes instruction classes", hint="write @gradient(my_ops.MyOp)")

    def register(rule: R) -> R:
        _RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def gradients(graph: Graph, loss: Value | str, wrt: Sequence[Value | str]) -> list[Value]:
    """Add to `graph` the gradients of `loss`, which is one float, and return them.

    Each of `wrt` is an input, a constant, a state or a node's result, or else its name. One that
    the loss does not depend on gets zeros.
    """
    if not isinstance(graph, Graph):
        raise GlowError(f"expected a Graph, not {graph!r}", hint="a builder has it as `graph`")
    if isinstance(wrt, str) or not isinstance(wrt, Collection):
        raise GlowError(f"wrt must be a list of values or names, not {wrt!r}")
    loss, *values = (_find_float(graph, given) for given in (loss, *wrt))
    check_loss(loss)
    g = Builder(graph)
    found = loss_gradients(g, loss, values)
    return [grad or g.full_like(value, 0) for value, grad in zip(values, found, strict=True)]


def check_loss(loss: object) -> None:
    if not isinstance(loss, Value):
        raise GlowError(f"a loss is a value of the graph, not {loss!r}")
    if loss.type.size != 1 or not loss.type.kind.is_float:
        raise GlowError(f"a loss is one float, but {loss} is {loss.type}", hint="sum or average it")


def loss_gradients(g: Builder, loss: Value, wrt: Sequence[Value]) -> Gradients:
    return _pull_back(g, [*g.graph.rearrangements, *g.graph.nodes], loss, None, wrt)


def through(
    g: Builder, equivalent: Callable[..., Value], arguments: Sequence[Value], grad: Value
) -> Gradients:
    """For a rule: the gradients of a composition that computes what the node does."""
    # One value may be several of the arguments, and each needs its own share.
    distinct = [g.copy(argument) for argument in arguments]
    first = len(g.graph.nodes)
    result = equivalent(*distinct)
    return _pull_back(g, g.graph.nodes[first:], result, grad, distinct)


def _pull_back(
    g: Builder,
    nodes: Sequence[Instruction],
    result: Value,
    grad: Value | None,
    wrt: Sequence[Value],
) -> Gradients:
    """`grad` is the gradient of `result`, or None if that is the loss itself."""
    varying = set(wrt)
    for node in nodes:
        if not varying.isdisjoint(g.graph.arguments(node)):
            varying.update(filter(_can_vary, node.results))
    between = _reaching(g.graph, nodes, result, varying)
    _check_rules(between[::-1])

    totals = {result: grad or g.full_like(result, 1)}
    for node in between:
        given = [totals.get(v) for f, v in node.uses if v in node.results and not f.scratch]
        if any(given):
            for value, share in _shares(g, node, given):
                if value in varying:
                    totals[value] = (
                        g.element_add(totals[value], share) if value in totals else share
                    )
    return [totals.get(value) for value in wrt]


def _can_vary(value: Value) -> bool:
    """Quantized and complex values can, so that they are refused rather than taken for constant."""
    return value.type.kind.group not in ("integer", "bool")


def _reaching(
    graph: Graph, nodes: Sequence[Instruction], result: Value, varying: set[Value]
) -> list[Instruction]:
    """The nodes that carry a variation to `result`, last first."""
    needed, found = {result} & varying, []
    for node in reversed(nodes):
        arguments = varying.intersection(graph.arguments(node))
        if arguments and not needed.isdisjoint(node.results):
            needed |= arguments
            found.append(node)
    return found


def _shares(g: Builder, node: Instruction, given: Gradients) -> list[tuple[Value, Value]]:
    """What the node adds to the gradients of its arguments."""
    arguments = g.graph.arguments(node)
    g.origin = f"{node.name or node.mnemonic}.grad"
    with located(_place(node)), lending(g):
        shares: Any = _RULES[type(node)](g, node, *given)
        if not isinstance(shares, list | tuple) or len(shares) > len(arguments):
            raise GlowError(
                f"its rule must list at most {len(arguments)} gradients, not {shares!r}"
            )
        pairs = [pair for pair in zip(arguments, shares, strict=False) if pair[1] is not None]
        return [(value, _typed_like(g, share, value)) for value, share in pairs]


def _typed_like(g: Builder, share: object, value: Value) -> Value:
    """Shapes that only a requirement makes equal are spelled differently."""
    if isinstance(share, Value) and share.type.kind is value.type.kind:
        own, wanted = share.type.shape, value.type.shape
        sizes = [(a, b) for a, b in zip(own, wanted, strict=False) if a != b]
        if len(own) == len(wanted) and not any(isinstance(a - b, int) for a, b in sizes):
            return g.reshape(share, wanted)
    found = share.type if isinstance(share, Value) else repr(share)
    raise GlowError(f"its rule gave {found} as the gradient of {value}, which is {value.type}")


def _check_rules(nodes: Sequence[Instruction]) -> None:
    if places := dict.fromkeys(_place(node) for node in nodes if type(node) not in _RULES):
        listed = "".join(f"\n  - {place}" for place in places)
        hint = "freeze the weights before them, or register rules with @glowpy.training.gradient"
        raise GlowError(f"these nodes have no gradient:{listed}", hint=hint)


def _place(node: Instruction) -> str:
    return f"{type(node).__name__} {node.name or node.results[0].name!r}"


def _find_float(graph: Graph, given: object) -> Value:
    made = [value for node in graph.nodes for value in node.results]
    if isinstance(given, str):
        ports = {**graph.inputs, **graph.outputs}
        values = [*ports.values(), *graph.held(), *made]
        named = [ports[given]] if given in ports else [v for v in values if v.name == given]
        if not named:
            raise unknown("value", given, [*ports, *(value.name for value in values)])
        if len(named) > 1:
            raise GlowError(f"{len(named)} values are called {given!r}", hint="pass the value")
        (given,) = named
    if not isinstance(given, Value):
        raise GlowError(f"expected a value or its name, not {given!r}")
    if not graph.has(given):
        raise GlowError(f"{given} belongs to another graph", f"graph {graph.name}")
    if not given.type.kind.is_float:
        raise GlowError(f"only floats have gradients, but {given} is {given.type}")
    return given

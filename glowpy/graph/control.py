"""The nodes that branch and loop. They never become instructions: compiling cuts the graph there.

Each holds graphs, its bodies. A body's last inputs stand for the node's last inputs, which are what
it uses of the graph around it. So to every pass the node is one like any other.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Self

from glowpy.graph.graph import Graph
from glowpy.ir.checker import Checker
from glowpy.ir.fields import Member, Operand, Role
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType

PREDICATE = TensorType("bool", ())
Types = list[TensorType]


class Control(Instruction, is_registered=False):
    body_count: ClassVar[int] = 1
    side_effects = True  # Which keeps passes from merging or folding it, as they see no bodies.

    inputs: Operand[tuple[Value, ...]]
    bodies: tuple[Graph, ...] = ()

    def with_bodies(self, bodies: Sequence[Graph]) -> Self:
        twin = self.clone()
        vars(twin)["bodies"] = tuple(bodies)
        return twin

    def resolve(self, check: Checker) -> None:
        for body in self.bodies:
            body.verify()
            found = (
                _types(body.inputs.values()),
                _types(body.outputs.values()),
                _types(self.results),
            )
            check.that(found == self._signature(body, check), f"it does not fit {body.name}")

    def _signature(self, body: Graph, check: Checker) -> tuple[Types, Types, Types]:
        """The types that the body must take and give, and those of the results."""
        raise NotImplementedError


class Cond(Control, is_registered=False):
    """Runs the first body if the first input is true, and else the second."""

    mnemonic, body_count = "cond", 2
    outputs = Operand[tuple[Value, ...]]("Outputs", Role.OUT, variadic=True)
    inputs = Operand[tuple[Value, ...]]("Inputs", Role.IN, variadic=True)

    def _signature(self, body: Graph, check: Checker) -> tuple[Types, Types, Types]:
        _check_predicate(self.inputs[0], check)
        return _types(self.inputs[1:]), _types(self.results), _types(self.results)


class WhileLoop(Control, is_registered=False):
    """The inputs start with whether to make a round and the carried values. The body gives both."""

    mnemonic = "while_loop"
    outputs = Operand[tuple[Value, ...]]("Outputs", Role.OUT, variadic=True)
    inputs = Operand[tuple[Value, ...]]("Inputs", Role.IN, variadic=True)

    def _signature(self, body: Graph, check: Checker) -> tuple[Types, Types, Types]:
        _check_predicate(self.inputs[0], check)
        carried = _types(self.inputs[1 : 1 + len(self.results)])
        return _types(self.inputs[1:]), [PREDICATE, *carried], carried


class Scan(Control, is_registered=False):
    """The inputs start with those that are carried, and those whose rows the rounds take in turn.

    The body gives the carried values, and then those that are stacked.
    """

    mnemonic = "scan"
    outputs = Operand[tuple[Value, ...]]("Outputs", Role.OUT, variadic=True)
    inputs = Operand[tuple[Value, ...]]("Inputs", Role.IN, variadic=True)
    carried = Member[int]("Carried", "int")
    scanned = Member[int]("Scanned", "int")

    def _signature(self, body: Graph, check: Checker) -> tuple[Types, Types, Types]:
        start, end = self.carried, self.carried + self.scanned
        check.that(
            0 <= start < end <= len(self.inputs), "Carried and Scanned do not fit its inputs"
        )
        taken = _types(self.inputs)
        rounds = check.axis(0, self.inputs[start])
        for place in range(start, end):
            size = check.axis(0, self.inputs[place])
            check.equal(size, rounds, "the scanned values differ in length")
            taken[place] = taken[place].with_shape(taken[place].shape[1:])
        rows = _types(body.outputs.values())[start:]
        stacked = [row.with_shape((rounds, *row.shape)) for row in rows]
        return taken, [*taken[:start], *rows], [*taken[:start], *stacked]


CONTROLS = (Cond, WhileLoop, Scan)


def bodies_of(node: Instruction) -> Sequence[Graph]:
    return node.bodies if isinstance(node, Control) else ()


def has_control(graph: Graph) -> bool:
    return any(isinstance(node, Control) for node in graph.nodes)


def graphs_in(graph: Graph) -> Iterator[Graph]:
    """Itself, and the bodies at every depth."""
    yield graph
    for node in graph.nodes:
        for body in bodies_of(node):
            yield from graphs_in(body)


def _types(values: Iterable[Value]) -> Types:
    return [value.type for value in values]


def _check_predicate(value: Value, check: Checker) -> None:
    check.that(value.type == PREDICATE, f"{value} is {value.type}, but must be {PREDICATE}")

"""Runs some of a network's nodes on the reference's values, so that they inherit no error."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glowpy.tools.comparing.network import Network, Node
from glowpy.tools.distance import Difference, difference, severity

Values = Mapping[str, Any]
Engine = Callable[[Any, Values], Values]
"""Compiles a model, and runs it once."""

_NOTHING: Values = {}


@dataclass(frozen=True)
class Trial:
    nodes: Sequence[Node]
    """The nodes under test, without those that only compute their constants."""
    results: Values
    worst: Difference


class Trials:
    def __init__(
        self, network: Network, feeds: Values, subject: Engine, reference: Engine, tolerance: float
    ) -> None:
        self._network, self._feeds = network, feeds
        self._subject, self._tolerance = subject, tolerance
        self._producers = {name: node for node in network.nodes for name in outputs_of(node)}
        self._position = {node: position for position, node in enumerate(network.nodes)}
        self.nodes = self._needed_for(network.outputs.values(), (), {})
        """The nodes that the model's outputs depend on."""
        self.expected = self._every_tensor(reference)
        self._known = self._variable_tensors()

    def own_tensors(self) -> Values:
        """Every tensor as the subject computes it, inherited errors and all."""
        return self._every_tensor(self._subject)

    def run(
        self, nodes: Collection[Node], outputs: Sequence[str], given: Values = _NOTHING
    ) -> Trial:
        """`given` takes the place of some of the reference's values."""
        results = self._subject(*self.excerpt(nodes, outputs, given))
        on_trial = [node for node in self._needed_for(outputs, nodes, self._known) if node in nodes]
        found = (self.judge(name, results[name]) for name in outputs)
        return Trial(on_trial, results, max(found, key=severity))

    def excerpt(
        self, nodes: Collection[Node], outputs: Sequence[str], given: Values = _NOTHING
    ) -> tuple[Any, dict[str, Any]]:
        known = self._known | {name: given[name] for name in given if name in self._known}
        return self._network.excerpt(self._needed_for(outputs, nodes, known), known, outputs)

    def judge(self, tensor: str, got: Any) -> Difference:
        return difference(tensor, got, self.expected[tensor], self._tolerance)

    def _every_tensor(self, engine: Engine) -> dict[str, Any]:
        made = [name for node in self.nodes for name in outputs_of(node)]
        tensors = list(dict.fromkeys([*made, *self._network.outputs.values()]))
        return {**self._feeds, **engine(*self._network.excerpt(self.nodes, self._feeds, tensors))}

    def _variable_tensors(self) -> dict[str, Any]:
        """What an excerpt may be fed. It computes constants and sequences for itself."""
        variable = set(self._feeds)
        for node in self.nodes:
            if self._network.may_be_random(node) or not variable.isdisjoint(node.dependencies):
                variable.update(outputs_of(node))
        values = ((name, self.expected[name]) for name in variable)
        return {name: v for name, v in values if isinstance(v, np.ndarray) or name in self._feeds}

    def _needed_for(
        self, tensors: Iterable[str], chosen: Collection[Node], known: Values
    ) -> list[Node]:
        """The chosen nodes that the tensors depend on, and the others that make unknown values."""
        needed: set[Node] = set()
        pending = list(tensors)
        while pending:
            name = pending.pop()
            producer = self._producers.get(name)
            if producer and producer not in needed and (producer in chosen or name not in known):
                needed.add(producer)
                pending += producer.dependencies
        return sorted(needed, key=self._position.__getitem__)


def outputs_of(node: Node) -> list[str]:
    return list(filter(None, node.outputs))

"""What the search needs of a model: nodes that define named tensors, and excerpts of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol


class Node(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def op_type(self) -> str: ...
    @property
    def dependencies(self) -> Sequence[str]: ...
    @property
    def outputs(self) -> Sequence[str]:
        """An empty name stands for one that nobody wants."""


class Network(Protocol):
    @property
    def nodes(self) -> Sequence[Node]:
        """Every node comes after those that it depends on."""

    @property
    def outputs(self) -> Mapping[str, str]:
        """The tensor that each of the model's outputs is."""

    def may_be_random(self, node: Any) -> bool: ...

    def excerpt(
        self, nodes: Sequence[Any], values: Mapping[str, Any], outputs: Sequence[str]
    ) -> tuple[Any, dict[str, Any]]:
        """A model of these nodes, and its feeds: whatever they read from among `values`."""

    def serialised(self, excerpt: Any, results: Mapping[str, Any]) -> bytes: ...

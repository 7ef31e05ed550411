"""The graph builder."""

from __future__ import annotations

from typing import Any

from glowpy.graph.control_builder import ControlBuilder
from glowpy.graph.operations import OPERATIONS
from glowpy.ir.value import Value


class Builder(ControlBuilder):
    """Adds nodes to a graph. Each instruction has a method that takes inputs and returns results.

    Those methods do not broadcast. The others do, as do the operators on the values that it gives,
    and they take numbers and arrays too. docs/graphs.md lists them.
    """

    def operate(self, operation: str, /, *operands: Any) -> Value:
        """What an operator or a method of a value calls."""
        return OPERATIONS[operation](self, *operands)

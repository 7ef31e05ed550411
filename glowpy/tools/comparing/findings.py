"""What a comparison has found."""

from __future__ import annotations

from dataclasses import dataclass

from glowpy.support.formatting import printable, table
from glowpy.tools.distance import Difference

_LISTED_NODES = 8


@dataclass(frozen=True)
class NodeName:
    name: str
    operator: str

    def __str__(self) -> str:
        return f"{printable(self.operator)} {self.name!r}"


@dataclass(frozen=True)
class Finding:
    """A node's output, when it is fed the reference's values."""

    node: NodeName
    difference: Difference
    together_with: list[NodeName]
    """The earlier nodes that must run with it for the difference to appear."""

    def __str__(self) -> str:
        found = self.difference
        lines = [str(self.node), f"{found.tensor!r} is {found.detail} (error {found.error:.1e})"]
        if others := self.together_with:
            listed = ", ".join(map(str, others[-_LISTED_NODES:]))
            more = f"{len(others)} nodes, up to " if len(others) > _LISTED_NODES else ""
            lines.append(f"It agrees alone, but not together with {more}{listed}")
        return "\n  ".join(lines)


@dataclass(frozen=True)
class Comparison:
    against: str
    tolerance: float
    agrees: bool
    """Whether every output and every node does."""
    outputs: list[Difference]
    first_divergence: Finding | None
    first_drift: Finding | None
    """Where nodes that are all within the tolerance first add up to more."""
    first_nan: NodeName | None
    first_infinity: NodeName | None
    nodes: list[Finding]
    """A finding for each node, run alone."""
    random_nodes: list[NodeName]
    """These cannot be compared, so the nodes after them get the reference's draws."""

    def __str__(self) -> str:
        rows = [
            (
                found.tensor,
                f"{found.error:.1e}",
                f"DIFFERS: {found.detail}" if found.diverges else "",
            )
            for found in self.outputs
        ]
        diverging = sum(finding.difference.diverges for finding in self.nodes)
        lines = [
            table("<><", [("output", "error", ""), *rows]),
            "",
            f"Against {self.against}, with a tolerance of {self.tolerance:g}, "
            f"{diverging} of {len(self.nodes)} nodes diverge when run alone.",
        ]
        notes = {
            "First node whose own output diverges": self.first_divergence,
            "Small differences first grow beyond the tolerance at": self.first_drift,
            "First NaN": self.first_nan,
            "First infinity": self.first_infinity,
            "Random, and so not compared": ", ".join(map(str, self.random_nodes)),
        }
        lines += (f"{label}: {note}" for label, note in notes.items() if note)
        return "\n".join([*lines, "They agree." if self.agrees else "They do not agree."])

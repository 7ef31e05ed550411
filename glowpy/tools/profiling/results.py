"""A profile, and its tables."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from glowpy.compiler.backend import Limits
from glowpy.runtime.tracing import Trace
from glowpy.support.arguments import as_path
from glowpy.support.formatting import amount, duration, table
from glowpy.tools.profiling.chrome import write_trace

_SHOWN_ROWS = 15
_MARK = "*"


@dataclass(frozen=True)
class Work:
    """What some instructions did in one call, however often it ran them."""

    seconds: float
    operations: int
    """Multiplications and additions by the definition, or 0 if the back end does not count them."""
    bytes: int
    """The size of their operands, each counted once."""


@dataclass(frozen=True)
class InstructionRow(Work):
    stage: int
    position: int
    """Its index in its stage's function."""
    mnemonic: str
    text: str
    node: str
    """The name of the node that it came from."""
    fused: list[str]
    """The other nodes that it computes."""
    unscheduled: bool = False
    """Whether the back end had no schedule for it, and ran the interpreter's kernel."""


@dataclass(frozen=True)
class GroupRow(Work):
    name: str
    instructions: int


@dataclass(frozen=True)
class NodeRow(GroupRow):
    operator: str
    fused: list[str]


@dataclass(frozen=True)
class Profile:
    seconds: float
    """The time of a call that is not profiled."""
    threads: int
    shapes: dict[str, tuple[int, ...]]
    limits: Limits
    instructions: list[InstructionRow]
    """In the order in which they first ran."""
    nodes: list[NodeRow]
    kinds: list[GroupRow]
    """The totals by mnemonic."""
    traces: Sequence[Trace] = field(repr=False, compare=False)
    """The traces of the median call."""

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        """Write one call in Chrome's trace format, with a track for each thread."""
        write_trace(as_path(path), self.traces, self.threads)

    def text(self, *, rows: int = _SHOWN_ROWS) -> str:
        """Each table has its slowest `rows`, or all of them for 0."""
        staged = any(row.stage for row in self.instructions)
        slow = [row for row in self.instructions if row.unscheduled]
        slow_nodes, slow_kinds = {row.node for row in slow}, {row.mnemonic for row in slow}
        instructions = [
            (
                r,
                f"{r.stage}:{r.position}" if staged else r.position,
                r.mnemonic + _MARK * r.unscheduled,
                r.node,
            )
            for r in self.instructions
        ]
        nodes = [
            (
                r,
                r.operator + _MARK * (r.name in slow_nodes),
                r.name + (f" +{len(r.fused)} fused" if r.fused else ""),
            )
            for r in self.nodes
        ]
        kinds = [(r, r.instructions, r.name + _MARK * (r.name in slow_kinds)) for r in self.kinds]
        total = sum(row.seconds for row in self.instructions)
        peak, bandwidth = amount(self.limits.operations, "FLOP/s"), amount(self.limits.bytes, "B/s")
        parts = [
            self._table(("at", "instruction", "node"), "><<", instructions, rows),
            self._table(("operator", "node"), "<<", nodes, rows),
            self._table(("count", "kind"), "><", kinds, rows),
            f"The instructions sum to {duration(total)}. "
            f"Unprofiled, a call takes {duration(self.seconds)}.\n"
            f"With threads={self.threads}, the machine's measured limits are {peak} and, "
            f"from main memory, {bandwidth}.",
        ]
        if slow:
            share = sum(row.seconds for row in slow) / (total or 1.0)
            parts.append(
                f"{_MARK} No schedule, so the interpreter's kernel ran: "
                f"{', '.join(sorted(slow_kinds))}. That took {share:.0%} of the time."
            )
        return "\n\n".join(parts)

    def __str__(self) -> str:
        return self.text()

    def _table(
        self,
        titles: Sequence[str],
        alignments: str,
        rows: Sequence[tuple[Work, *tuple[object, ...]]],
        most: int,
    ) -> str:
        ordered = sorted(rows, key=lambda row: -row[0].seconds)
        total = sum(row[0].seconds for row in rows) or 1.0
        shown, rest = ordered[: most or None], ordered[most or len(rows) :]
        lines: list[Sequence[object]] = [("time", "share", "GFLOP/s", "GB/s", "of limit", *titles)]
        for work, *labels in shown:
            share = f"{work.seconds / total:.1%}"
            lines.append((duration(work.seconds), share, *self._rates(work), *labels))
        if rest:
            seconds, blanks = sum(row[0].seconds for row in rest), [""] * (2 + len(titles))
            lines.append(
                (duration(seconds), f"{seconds / total:.1%}", *blanks, f"({len(rest)} more)")
            )
        return table(f">>>>>{alignments}", lines)

    def _rates(self, work: Work) -> tuple[str, str, str]:
        """The share is of whichever limit is the nearer one."""
        if not work.seconds:
            return "", "", ""
        computing, moving = work.operations / work.seconds, work.bytes / work.seconds
        shares = computing / self.limits.operations, moving / self.limits.bytes
        flops = f"{computing / 1e9:.1f}" if work.operations else ""
        return flops, f"{moving / 1e9:.1f}", f"{max(shares):.0%}"

"""Where a call's time goes, and how near each instruction comes to the machine's limits."""

from __future__ import annotations

import statistics
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from glowpy.ir import dims
from glowpy.ir.instruction import Instruction
from glowpy.model import Model
from glowpy.runtime.backend import Inspectable, Limits, find_backend
from glowpy.runtime.tracing import Trace, tracing


@dataclass(frozen=True)
class ProfileRow:
    """One instruction, over all the times that a call ran it."""

    instruction: Instruction
    seconds: float
    operations: int
    """Multiplications and additions by the definition, or 0 if the back end does not count them."""
    bytes: int
    """Of its operands, though a gather reads only a part of its table."""


@dataclass(frozen=True)
class Profile:
    rows: Sequence[ProfileRow]
    """In the order in which they first ran."""
    seconds: float
    """Of the whole call."""
    limits: Limits


def profile(model: Model, feeds: Mapping[str, Any], calls: int = 10) -> Profile:
    """Each time is the median over `calls` calls, after one to warm up."""
    model.run(feeds)
    wholes, rows = [], dict[Instruction, list[ProfileRow]]()
    for _ in range(calls):
        with tracing() as traces:
            start = time.perf_counter()
            model.run(feeds)
            wholes.append(time.perf_counter() - start)
        for row in _rows(traces):
            rows.setdefault(row.instruction, []).append(row)
    medians = [sorted(each, key=lambda row: row.seconds)[len(each) // 2] for each in rows.values()]
    limits = cast(Inspectable, find_backend("cpu")).limits(model.threads)
    return Profile(medians, statistics.median(wholes), limits)


def _rows(traces: Sequence[Trace]) -> Iterator[ProfileRow]:
    nanoseconds, operations, moved = (Counter[Instruction]() for _ in range(3))
    for trace in traces:
        steps, _, starts, ends = trace.events.T
        finished = np.zeros(len(trace.plan.launches), np.int64)
        np.maximum.at(finished, steps, ends - starts.min(initial=np.iinfo(np.int64).max))
        # A step lasts from the end of the one before, so that handing out its work counts too.
        spans = np.diff(np.maximum.accumulate(finished), prepend=0).tolist()
        for (op, launch), span in zip(trace.plan.launches, spans, strict=True):
            nanoseconds[op] += span
            operations[op] += dims.evaluate(launch.operations, trace.sizes)
        for op in {op for op, _ in trace.plan.launches}:
            moved[op] += dims.evaluate(sum(v.type.nbytes for v in set(op.operands)), trace.sizes)
    return (ProfileRow(op, n / 1e9, operations[op], moved[op]) for op, n in nanoseconds.items())

"""Writes traces in the format that Perfetto and chrome://tracing open."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from glowpy.runtime.tracing import Trace
from glowpy.support.files import replacing
from glowpy.tools.profiling.steps import instructions_of


def write_trace(path: Path, traces: Sequence[Trace], threads: int) -> None:
    names = ["caller", *(f"worker {number}" for number in range(1, threads))]
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": worker, "args": {"name": name}}
        for worker, name in enumerate(names)
    ]
    origin = min((start for trace in traces for _, _, start, _ in trace.events.tolist()), default=0)
    for trace in traces:
        events += _spans(trace, origin)
    with replacing(path) as file:
        file.write(json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}).encode())


def _spans(trace: Trace, origin: int) -> Iterator[dict[str, Any]]:
    """One for all the chunks of a kernel call that one thread ran. Times are in microseconds."""
    instructions = instructions_of(trace)
    for (step, worker), group in groupby(sorted(trace.events.tolist()), itemgetter(0, 1)):
        chunks, op = list(group), instructions[step]
        start, end = chunks[0][2], chunks[-1][3]
        yield {
            "ph": "X",
            "name": op.name or op.mnemonic,
            "cat": op.mnemonic,
            "pid": 1,
            "tid": worker,
            "ts": (start - origin) / 1e3,
            "dur": (end - start) / 1e3,
            "args": {"instruction": str(op), "chunks": len(chunks)},
        }

"""Takes a profile."""

from __future__ import annotations

import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, cast

import numpy as np

from glowpy.compiler.backend import Backend, Inspectable, Limits, find_backend, parts_of
from glowpy.compiler.selection import choose_backend
from glowpy.ir.instruction import Instruction
from glowpy.ir.text.mnemonics import spelling
from glowpy.model import Model
from glowpy.runtime.tracing import Trace, tracing
from glowpy.subject import AnyModel, Feeds, open_subject, shapes_of
from glowpy.support.arguments import check_number
from glowpy.support.progress import map_with_progress
from glowpy.tools.listing import backend_of
from glowpy.tools.profiling.results import GroupRow, InstructionRow, NodeRow, Profile
from glowpy.tools.profiling.steps import function_of, instructions_of
from glowpy.tools.profiling.traffic import bytes_moved
from glowpy.types import dims


def profile(
    model: AnyModel, feeds: Feeds | None = None, *, calls: int = 10, **options: Any
) -> Profile:
    """Time `calls` calls, after one to warm up."""
    check_number("calls", calls, whole=True, at_least=1)
    subject = open_subject(model, options)
    compiled, feeds = subject.ready(feeds)
    compiled.run(feeds)
    limits = _limits(compiled.threads)
    rounds = map_with_progress(lambda _: _round(compiled, feeds), range(calls), "Profiling")
    timed = [(_nanoseconds(traces), traces) for _, traces in rounds]
    _, typical = sorted(timed, key=lambda call: call[0].total())[calls // 2]
    backends = parts_of(choose_backend(subject.options.get("backend", "cpu")))
    rows = list(_rows(typical, _typical_seconds([times for times, _ in timed]), backends))
    return Profile(
        statistics.median(seconds for seconds, _ in rounds),
        compiled.threads,
        shapes_of(feeds),
        limits,
        rows,
        nodes=list(_by_node(rows, subject.operators)),
        kinds=[GroupRow(**sums) for sums, _ in _groups(rows, lambda row: row.mnemonic)],
        traces=typical,
    )


@cache
def _limits(threads: int) -> Limits:
    """The machine's peak rates, whichever back end is profiled."""
    return cast(Inspectable, find_backend("cpu")).limits(threads)


def _round(model: Model, feeds: Feeds) -> tuple[float, list[Trace]]:
    """A plain call beside each traced one, so that both meet the same noise."""
    start = time.perf_counter()
    model.run(feeds)
    seconds = time.perf_counter() - start
    with tracing() as traces:
        model.run(feeds)
    return seconds, traces


def _nanoseconds(traces: Sequence[Trace]) -> Counter[Instruction]:
    nanoseconds = Counter[Instruction]()
    for trace in traces:
        steps, _, starts, ends = trace.events.T
        finished = np.zeros(len(trace.plan.steps), np.int64)
        np.maximum.at(finished, steps, ends - starts.min(initial=np.iinfo(np.int64).max))
        # A step lasts from the end of the one before, so that handing out its work counts too.
        spans = np.diff(np.maximum.accumulate(finished), prepend=0).tolist()
        for op, span in zip(instructions_of(trace), spans, strict=True):
            nanoseconds[op] += span
    return nanoseconds


def _typical_seconds(calls: Sequence[Counter[Instruction]]) -> Mapping[Instruction, float]:
    """The median call, shared out as the instructions' own medians are.

    An interruption strikes another instruction in each call, so the medians alone would leave it
    out of the sum, and any one call would blame it on an innocent row.
    """
    ops = {op for call in calls for op in call}
    medians = {op: statistics.median(call[op] for call in calls) for op in ops}
    scale = statistics.median(call.total() for call in calls) / (sum(medians.values()) or 1)
    return {op: median * scale / 1e9 for op, median in medians.items()}


def _rows(
    traces: Sequence[Trace], seconds: Mapping[Instruction, float], backends: Sequence[Backend]
) -> Iterator[InstructionRow]:
    operations, moved = Counter[Instruction](), Counter[Instruction]()
    for trace in traces:
        for op, origin in zip(instructions_of(trace), trace.plan.origins, strict=True):
            operations[op] += dims.evaluate(origin.operations, trace.sizes)
        for op in set(instructions_of(trace)):
            moved[op] += bytes_moved(op, trace.sizes, is_matmul=operations[op] > 0)
    for stage, function in enumerate(dict.fromkeys(map(function_of, traces))):
        fused = function.lineage.fused_nodes(function.instructions)
        for position, op in enumerate(function):
            if op in operations:
                work = seconds[op], operations[op], moved[op]
                backend = backend_of(op, function, backends)
                is_left = isinstance(backend, Inspectable) and backend.listing(op, "loops") is None
                yield InstructionRow(
                    *work, stage, position, spelling(type(op)), str(op), op.name, fused[op], is_left
                )


def _by_node(rows: Sequence[InstructionRow], operators: Mapping[str, str]) -> Iterator[NodeRow]:
    for sums, members in _groups(rows, lambda row: row.node):
        fused = dict.fromkeys(name for row in members for name in row.fused)
        yield NodeRow(**sums, operator=operators.get(sums["name"], ""), fused=list(fused))


def _groups(
    rows: Sequence[InstructionRow], key: Callable[[InstructionRow], str]
) -> Iterator[tuple[dict[str, Any], list[InstructionRow]]]:
    """The fields of a `GroupRow`, and the rows that they sum up."""
    groups: dict[str, list[InstructionRow]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    for name, members in groups.items():
        sums = {f: sum(getattr(r, f) for r in members) for f in ("seconds", "operations", "bytes")}
        yield {**sums, "name": name, "instructions": len(members)}, members

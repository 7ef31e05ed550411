"""How many threads a call's work items can keep busy: python -m benchmarks.work_items DIR NAME...

It needs no large machine. Each step is timed on one thread, and its time is divided as evenly as
the parts that the runtime would cut it into allow. Memory and waiting are left out, so the result
is a bound on the speed-up, not a measurement of it.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import glowpy
from benchmarks.engines import Feeds, load_feeds
from glowpy.runtime.tracing import Trace, tracing
from glowpy.tools.profiling.steps import instructions_of

THREADS, CALLS = 16, 5


def traced(model: glowpy.Model, feeds: Feeds) -> list[Trace]:
    with tracing() as traces:
        model.run(feeds)
    return traces


def by_step(traces: list[Trace], is_timed: bool) -> np.ndarray:
    """Each step's nanoseconds, or else the number of its parts."""
    totals = []
    for trace in traces:
        steps, _, starts, ends = trace.events.T
        totals.append(
            np.bincount(steps, ends - starts if is_timed else None, len(trace.plan.steps))
        )
    return np.concatenate(totals)


def report(folder: Path) -> str:
    feeds = load_feeds(folder)
    alone, shared = (glowpy.compile(folder / "model.onnx", threads=n) for n in (1, THREADS))
    times = np.min([by_step(traced(alone, feeds), is_timed=True) for _ in range(CALLS)], axis=0)
    traces = traced(shared, feeds)
    parts = by_step(traces, is_timed=False).clip(1)
    waits = times * np.ceil(parts / THREADS) / parts
    lost = Counter[str]()
    instructions = (op for trace in traces for op in instructions_of(trace))
    for op, count, wait, time in zip(instructions, parts, waits, times, strict=True):
        lost[f"{op.mnemonic} in {count}"] += wait - time / THREADS
    worst = (f"{name}, {each / waits.sum():.0%}" for name, each in lost.most_common(4))
    return f"{folder.name:16}{times.sum() / waits.sum():5.1f}  lost to: {'; '.join(worst)}"


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    print(f"The bound on the speed-up with {THREADS} threads")
    for name in sys.argv[2:]:
        print(report(Path(sys.argv[1], name)), flush=True)

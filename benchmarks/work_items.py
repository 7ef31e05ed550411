"""How many threads a call's work items can keep busy: python -m benchmarks.work_items DIR NAME...

It needs no large machine. Each step is timed on one thread, and its time is divided as evenly as
its work items allow. Memory and waiting are left out, so the result is a bound on the speed-up, and
not a measurement of it.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

import glowpy
from benchmarks.engines import Feeds, load_feeds
from glowpy.runtime.binding import CHUNK_COST
from glowpy.runtime.plan import COST, ITEMS
from glowpy.runtime.tracing import Trace, tracing
from glowpy.tools.profiling.steps import instructions_of

THREADS, CALLS = 16, 5


def traced(model: glowpy.Model, feeds: Feeds) -> list[Trace]:
    with tracing() as traces:
        model.run(feeds)
    return traces


def nanoseconds(trace: Trace) -> np.ndarray:
    steps, _, starts, ends = trace.events.T
    return np.bincount(steps, ends - starts, len(trace.plan.steps))


def parts(trace: Trace) -> np.ndarray:
    """The runtime shares no part that is too short to be worth it."""
    items, cost = (np.array(trace.registers)[trace.plan.steps[:, word]] for word in (ITEMS, COST))
    return np.minimum(items, cost // CHUNK_COST).clip(1)


def report(folder: Path) -> str:
    feeds, model = load_feeds(folder), glowpy.compile(folder / "model.onnx", threads=1)
    model.run(feeds)
    calls = [traced(model, feeds) for _ in range(CALLS)]
    times = np.min([np.concatenate(list(map(nanoseconds, call))) for call in calls], axis=0)
    counts = np.concatenate(list(map(parts, calls[0])))
    waits = times * np.ceil(counts / THREADS) / counts
    lost = Counter[str]()
    instructions = (op for trace in calls[0] for op in instructions_of(trace))
    for op, count, wait, time in zip(instructions, counts, waits, times, strict=True):
        lost[f"{op.mnemonic} in {count}"] += wait - time / THREADS
    worst = (f"{name}, {each / waits.sum():.0%}" for name, each in lost.most_common(4))
    return f"{folder.name:16}{times.sum() / waits.sum():5.1f}  lost to: {'; '.join(worst)}"


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    print(f"The bound on the speed-up with {THREADS} threads")
    for name in sys.argv[2:]:
        print(report(Path(sys.argv[1], name)), flush=True)

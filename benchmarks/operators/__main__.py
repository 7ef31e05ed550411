"""The command: check each row's answer, and print its time over ONNX Runtime's."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from statistics import geometric_mean
from typing import Annotated

import numpy as np
import typer

from benchmarks.engines import load_glowpy, load_onnxruntime
from benchmarks.machine import describe_machine
from benchmarks.operators.case import Case
from benchmarks.operators.rows import FAMILIES, RANDOM

SECONDS_PER_ROW, FEWEST_TURNS, MOST_TURNS = 0.3, 2, 25
CALLS_PER_TURN = 2  # The second finds the caches as the first left them.
WORST_RATIO, NEGLIGIBLE_SECONDS, WORST_MEAN = 2, 1e-4, 0.5


@dataclass(frozen=True)
class Timing:
    size: str  # Of the first input.
    ours: float
    theirs: float
    agrees: bool

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def fails(self) -> bool:
        limit = max(WORST_RATIO * self.theirs, self.theirs + NEGLIGIBLE_SECONDS)
        return not self.agrees or self.ours > limit


def measure(case: Case, threads: int) -> Timing:
    proto, feeds = case.build()
    model = proto.SerializeToString()
    ours, theirs = load_glowpy(model, threads, "cpu"), load_onnxruntime(model, threads)
    agrees = case.operator in RANDOM or all(map(_agrees, ours(feeds), theirs(feeds)))
    # Other processes disturb processor time least, but it counts only the calling thread.
    clock = time.thread_time if threads == 1 else time.perf_counter
    seconds = _best_seconds([lambda: ours(feeds), lambda: theirs(feeds)], clock)
    shape = next(map(np.shape, feeds.values()), ())
    return Timing("x".join(map(str, shape)), *seconds, agrees)


def _best_seconds(calls: Sequence[Callable[[], object]], clock: Callable[[], float]) -> list[float]:
    best, end = [np.inf] * len(calls), clock() + SECONDS_PER_ROW
    for turn in range(MOST_TURNS):
        if turn >= FEWEST_TURNS and clock() > end:
            break
        for i, call in enumerate(calls):
            for _ in range(CALLS_PER_TURN):
                start = clock()
                call()
                best[i] = min(best[i], clock() - start)
    return best


def _agrees(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if not isinstance(theirs, np.ndarray):  # A sequence.
        return len(ours) == len(theirs) and all(map(_agrees, ours, theirs))
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if theirs.dtype in (np.uint8, np.int8):  # A quantized result may round the other way.
        return np.abs(ours.astype(int) - theirs).max(initial=0) <= 1
    if theirs.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    tolerance = 4e-3 if theirs.dtype == np.float16 else 2e-4
    largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    return np.allclose(ours, theirs, rtol=0, atol=tolerance * largest, equal_nan=True)


def main(
    patterns: Annotated[
        list[str] | None,
        typer.Argument(help=f"Of rows' names, as 'Pad *', or the families {', '.join(FAMILIES)}."),
    ] = None,
    threads: Annotated[int, typer.Option(min=1)] = 1,
) -> None:
    """Time single operators in glowpy and in ONNX Runtime.

    Exits with status 1 if an answer differs, if a ratio is over 2 and costs more than 0.1 ms, or
    if the whole table's geometric mean is over 0.5.
    """
    cases = {
        name: case
        for family, rows in FAMILIES.items()
        for name, case in rows.items()
        if any(family == pattern or fnmatch(name, pattern) for pattern in patterns or ["*"])
    }
    if not cases:
        raise typer.BadParameter("no row has such a name")
    print(describe_machine(["glowpy", "onnxruntime"]))
    print(f"{'':40}{'first input':>20}{'glowpy ms':>11}{'ORT ms':>9}{'ratio':>7}")
    timings = {}
    for name, case in cases.items():
        timings[name] = row = measure(case, threads)
        figures = f"{row.ours * 1e3:11.3f}{row.theirs * 1e3:9.3f}{row.ratio:7.2f}"
        print(f"{name:40}{row.size:>20}{figures}{'' if row.agrees else '  DIFFERS'}", flush=True)
    mean = geometric_mean(row.ratio for row in timings.values())
    slower = sum(row.ratio > 1 for row in timings.values())
    print(f"The geometric mean is {mean:.2f}, and {slower} of {len(timings)} rows are slower.")
    if failed := [name for name, row in timings.items() if row.fails]:
        print(f"Wrong, or over {WORST_RATIO} times as slow: {', '.join(failed)}")
    sys.exit(bool(failed) or (not patterns and mean > WORST_MEAN))


if __name__ == "__main__":
    typer.run(main)

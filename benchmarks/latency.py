"""Time engines on one model. They take turns, so that a noisy moment is shared among them."""

import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.accuracy import worst_error
from benchmarks.engines import PEERS_OF
from benchmarks.failure import Failure
from benchmarks.worker import Worker

TURN_SECONDS = 0.3
PAUSE_SECONDS = 0.2  # An idle pool spins for a while, on the cores that the next engine needs.


@dataclass(frozen=True)
class Latency:
    seconds: float  # The median call.
    error: float  # Of the worst output.


@dataclass(frozen=True)
class Comparison:
    model: str
    threads: int
    results: dict[str, Latency | Failure]  # By engine.

    def peers_of(self, engine: str) -> dict[str, float]:
        """The seconds of each peer that ran in the same precision."""
        ran = {e: r.seconds for e, r in self.results.items() if isinstance(r, Latency)}
        return {peer: ran[peer] for peer in PEERS_OF.get(engine, ()) if peer in ran}

    @property
    def peers(self) -> dict[str, float]:
        return self.peers_of("glowpy")

    @property
    def lead(self) -> float | None:
        """glowpy's time over the faster peer's, if both ran."""
        own = self.results.get("glowpy")
        is_known = isinstance(own, Latency) and self.peers
        return own.seconds / min(self.peers.values()) if is_known else None


def compare(
    folder: Path, engines: Sequence[str], threads: int, rounds: int, expected: list[np.ndarray]
) -> Comparison:
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Worker(name, folder, threads)) for name in engines}
        _take_turns(workers)  # The warm-up.
        turns = [_take_turns(workers) for _ in range(rounds)]
    results = {
        name: worker.failure
        or Latency(
            seconds=statistics.median(call for turn in turns for call in turn[name]),
            error=worst_error(worker.outputs, expected),
        )
        for name, worker in workers.items()
    }
    return Comparison(folder.name, threads, results)


def _take_turns(workers: dict[str, Worker]) -> dict[str, list[float]]:
    times = {}
    for name, worker in workers.items():
        time.sleep(PAUSE_SECONDS)
        times[name] = worker.time(TURN_SECONDS)
    return times

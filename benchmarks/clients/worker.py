"""The process in which `clients` times one program on one engine.

Only the time inside the engine counts: its import, the making of its sessions, and their runs. On
one thread that is processor time, and on more it is the wall clock's.
"""

import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.clients.data import Data
from benchmarks.clients.programs import PROGRAMS


class Measurement(NamedTuple):
    first: float
    """Seconds up to the answer to the first input."""
    steady: float
    """Seconds for the best later pass over all the inputs."""
    answers: list[object]


class Stopwatch:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._total = clock, 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        start = self._clock()
        try:
            yield
        finally:
            self._total += self._clock() - start

    def timing(self, function: Callable) -> Callable:
        """Adds less to a short call than `running` would."""

        def timed(*arguments, **options):
            start = self._clock()
            result = function(*arguments, **options)
            self._total += self._clock() - start
            return result

        return timed

    def lap(self) -> float:
        seconds, self._total = self._total, 0.0
        return seconds


def instrument(engine: str, threads: int, watch: Stopwatch) -> None:
    """Puts the engine under the name `onnxruntime`, with sessions that are timed."""
    with watch.running():
        if engine == "glowpy":
            from glowpy import ort

            ort.install()
        from onnxruntime import InferenceSession, SessionOptions
    create = watch.timing(InferenceSession.__init__)

    def with_threads(session, path_or_bytes, sess_options=None, *arguments, **options):
        sess_options = sess_options or SessionOptions()
        sess_options.intra_op_num_threads = threads
        create(session, path_or_bytes, sess_options, *arguments, **options)

    InferenceSession.__init__ = with_threads
    for method in ("run", "run_with_iobinding", "get_outputs"):
        setattr(InferenceSession, method, watch.timing(getattr(InferenceSession, method)))


def measure(name: str, engine: str, data: Data, threads: int, seconds: float) -> Measurement:
    watch = Stopwatch(time.process_time if threads == 1 else time.perf_counter)
    instrument(engine, threads, watch)
    np.random.seed(0)
    inputs, answer = PROGRAMS[name].start(data)
    answers = [answer(inputs[0])]
    first = watch.lap()
    answers += map(answer, inputs[1:])
    passes, deadline = [], time.monotonic() + seconds
    while time.monotonic() < deadline:
        watch.lap()
        for each in inputs:
            answer(each)
        passes.append(watch.lap())
    return Measurement(first, min(passes, default=np.nan), answers)


if __name__ == "__main__":
    name, engine, folder, threads, seconds, result = sys.argv[1:]
    measurement = measure(name, engine, Data(Path(folder)), int(threads), float(seconds))
    Path(result).write_bytes(pickle.dumps(tuple(measurement)))

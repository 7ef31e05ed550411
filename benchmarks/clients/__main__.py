"""Packages from PyPI, on ONNX Runtime and on glowpy.ort: python -m benchmarks.clients [NAME...]

Each program runs in new processes: once on glowpy to fill an empty cache, and then on each engine
in turn. docs/performance.md says what to install. The first run downloads and exports the models.
"""

import argparse
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import ROOT
from benchmarks.clients.programs import PROGRAMS
from benchmarks.clients.worker import Measurement
from benchmarks.engines import REFERENCE
from benchmarks.failure import Failure
from benchmarks.machine import describe_machine

_COLUMNS = (
    "Program",
    "Steady, ms",
    "/ ONNX Runtime",
    "First answer, s",
    "/ ONNX Runtime",
    "Empty cache, s",
    "Error",
)
# Two roundings of one model differ from it by about as much, but not exactly.
_QUANTIZED_SLACK = 1.25


@dataclass(frozen=True)
class Row:
    ours: Measurement
    theirs: Measurement
    cold_seconds: float
    error: float
    their_error: float | None
    """Of a quantized model, for which both errors are distances from the float one."""

    @property
    def ratios(self) -> tuple[float, float]:
        return self.ours.steady / self.theirs.steady, self.ours.first / self.theirs.first


class Bench:
    def __init__(self, data: Path, threads: int, rounds: int, seconds: float) -> None:
        self._data, self._threads, self._rounds, self._seconds = data, threads, rounds, seconds
        self._expected = cache(lambda name: self._measure(name, REFERENCE, 0, None).answers)

    def row(self, name: str) -> Row | Failure:
        try:
            with TemporaryDirectory(prefix="glowpy-cache-") as folder:
                cold = self._measure(name, "glowpy", 0, folder)
                rounds = [
                    [self._measure(name, e, self._seconds, folder) for e in ("glowpy", REFERENCE)]
                    for _ in range(self._rounds)
                ]
            ours, theirs = map(_summary, zip(*rounds, strict=True))
            if (original := PROGRAMS[name].quantized_from) is None:
                return Row(ours, theirs, cold.first, distance(ours.answers, theirs.answers), None)
            errors = (distance(each.answers, self._expected(original)) for each in (ours, theirs))
            return Row(ours, theirs, cold.first, *errors)
        except subprocess.CalledProcessError as error:
            print(error.stderr, file=sys.stderr)
            return Failure.from_exit(error.returncode)

    def _measure(self, name: str, engine: str, seconds: float, folder: str | None) -> Measurement:
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "GLOWPY_CACHE_DIR": folder or ""}
        with TemporaryDirectory() as scratch:
            result = Path(scratch, "result.pickle")
            words = name, engine, self._data.absolute(), self._threads, seconds, result
            command = [sys.executable, "-m", "benchmarks.clients.worker", *map(str, words)]
            subprocess.run(
                command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True
            )
            return Measurement(*pickle.loads(result.read_bytes()))


def _summary(rounds: Sequence[Measurement]) -> Measurement:
    first, steady, answers = zip(*rounds, strict=True)
    return Measurement(median(first), median(steady), answers[-1])


def distance(answers: Sequence[object], expected: Sequence[object]) -> float:
    """The worst relative L2 distance between arrays. For other answers, the share that differ."""
    pairs = list(zip(answers, expected, strict=True))
    if not isinstance(expected[0], np.ndarray):
        return sum(ours != theirs for ours, theirs in pairs) / len(pairs)
    if any(ours.shape != theirs.shape for ours, theirs in pairs):
        return np.inf
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))


def is_right(name: str, row: Row | Failure) -> bool:
    if isinstance(row, Failure):
        return False
    return row.error <= max(PROGRAMS[name].tolerance, _QUANTIZED_SLACK * (row.their_error or 0))


def cells(name: str, row: Row | Failure) -> list[str]:
    if isinstance(row, Failure):
        return [PROGRAMS[name].title, row.kind, *[""] * (len(_COLUMNS) - 2)]
    errors = [f"{e:.0e}" if e else "0" for e in (row.error, row.their_error) if e is not None]
    steady, first = row.ratios
    return [
        PROGRAMS[name].title,
        np.format_float_positional(row.ours.steady * 1e3, 3, fractional=False, trim="-"),
        f"{steady:.2f}",
        f"{row.ours.first:.2f}",
        f"{first:.2f}",
        f"{row.cold_seconds:.1f}",
        " against ".join(errors) + ("" if is_right(name, row) else ", wrong"),
    ]


def means(rows: Mapping[str, Row | Failure]) -> Iterator[list[str]]:
    if ratios := [row.ratios for row in rows.values() if isinstance(row, Row)]:
        steady, first = (f"{geometric_mean(each):.2f}" for each in zip(*ratios, strict=True))
        yield [f"Geometric mean of {len(ratios)}", "", steady, "", first, "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROGRAMS))
    parser.add_argument("--data", type=Path, default=ROOT / "benchmarks/models/clients")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of steady passes in each round")
    options = parser.parse_args()
    if strange := set(options.names) - PROGRAMS.keys():
        parser.error(f"no program is called {min(strange)}: choose from {', '.join(PROGRAMS)}")
    bench, rows = Bench(options.data, options.threads, options.rounds, options.seconds), {}

    def show(line: Sequence[str]) -> None:
        print("|", " | ".join(line), "|", flush=True)

    print(describe_machine(["glowpy", REFERENCE]), end="\n\n")
    show(_COLUMNS)
    show(["---"] * len(_COLUMNS))
    for name in options.names or PROGRAMS:
        rows[name] = bench.row(name)
        show(cells(name, rows[name]))
    for line in means(rows):
        show(line)
    sys.exit(not all(map(is_right, rows, rows.values())))


if __name__ == "__main__":
    main()

"""Compares the back ends with ONNX Runtime on many random graphs, and shrinks each that fails."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import onnx

from tests.conftest import RUNNABLE_TARGETS  # It also turns ONNX Runtime's telemetry off.
from tests.differential.judging import BACKENDS, answers, fault
from tests.differential.motifs import MOTIFS, draw
from tests.differential.shrinking import shrink


def examine(seed, motifs, backends):
    """Whether ONNX Runtime accepts the graph, and a report if glowpy fails on it."""
    # The checked mode has no arena, and leaves each stage to Python, so most graphs do without it.
    os.environ["GLOWPY_CHECKED"] = str(int(seed % 5 < 2))
    os.environ["GLOWPY_PLAN_CACHE_MB"] = "0"
    os.environ["GLOWPY_TARGET"] = RUNNABLE_TARGETS[seed % len(RUNNABLE_TARGETS)]
    case = draw(seed, motifs)
    if (problem := fault(case, backends)) is None:
        return any(answers(case)), None
    kind = problem.partition(":")[0]
    small = shrink(case, lambda smaller: (fault(smaller, backends) or "").startswith(kind))
    problem = fault(small, backends)
    for constant in small.model.graph.initializer:
        if len(constant.raw_data) > 64:
            constant.ClearField("raw_data")
    return True, f"{problem}\n{onnx.printer.to_text(small.model.graph)}"


def ask_onnx_runtime(seed, motifs):
    answers(draw(seed, motifs))


def crashes_onnx_runtime(seed, motifs):
    with ProcessPoolExecutor(1) as worker:
        failure = worker.submit(ask_onnx_runtime, seed, motifs).exception()
    return isinstance(failure, BrokenProcessPool)


def main():
    parser = argparse.ArgumentParser("python -m tests.differential", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--graphs", type=int, default=20_000, help="how many seeds to try")
    parser.add_argument("--motifs", nargs="+", choices=MOTIFS, default=list(MOTIFS))
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    options = parser.parse_args()
    compared = faults = 0
    # A process of its own, so that a crash is one more fault with a seed.
    worker = ProcessPoolExecutor(1)
    for seed in range(options.first, options.first + options.graphs):
        try:
            is_compared, report = worker.submit(
                examine, seed, options.motifs, options.backends
            ).result()
        except BrokenProcessPool:
            is_compared = not crashes_onnx_runtime(seed, options.motifs)
            report, worker = "the process died" * is_compared, ProcessPoolExecutor(1)
        compared, faults = compared + is_compared, faults + bool(report)
        if report:
            print(f"seed {seed}: {report}\n", flush=True)
        if seed % 100 == 99:
            print(f"up to seed {seed}: {compared} compared, {faults} faults", flush=True)
    worker.shutdown()
    print(f"{compared} of {options.graphs} graphs compared, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())

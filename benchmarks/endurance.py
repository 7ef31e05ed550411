"""A server's life in a few minutes: python -m benchmarks.endurance

It fails if an answer changes or memory grows, which it reads from Linux's /proc.
"""

import gc
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import glowpy
from benchmarks.machine import resident_megabytes
from glowpy import ir
from glowpy.graph import Builder, Graph

WIDTH, CALLERS = 128, 8
# More than a stage keeps bindings for. The longest are shared out, and get recycled outputs.
LENGTHS = range(0, 200, 2)
MOST_GROWTH = 0.05


def network() -> Graph:
    g, weights = Builder(Graph()), np.random.default_rng(0)
    x = g.input("x", ir.TensorType("float32", ("n", WIDTH)))
    for _ in range(2):
        w = weights.standard_normal((WIDTH, WIDTH), np.float32) / 8
        x = g.tanh(g.mat_mul(x, g.constant("w", w)))
    g.output("y", g.soft_max(x))
    return g.graph


def feeds(length: int) -> dict[str, np.ndarray]:
    return {"x": np.random.default_rng(length).standard_normal((length, WIDTH), np.float32)}


class Load:
    """Calls from several threads at mixed shapes, each held to the bits that one thread gives."""

    def __init__(self, threads: int) -> None:
        alone = glowpy.compile(network(), threads=1)
        self._cases = [(fed, alone.run(fed)["y"].tobytes()) for fed in map(feeds, LENGTHS)]
        self._model = glowpy.compile(network(), threads=threads)

    def mismatches(self, calls: int) -> int:
        def caller(seed: int) -> int:
            cases = random.Random(seed).choices(self._cases, k=calls // CALLERS)
            return sum(self._model.run(fed)["y"].tobytes() != bits for fed, bits in cases)

        with ThreadPoolExecutor(CALLERS) as callers:
            return sum(callers.map(caller, range(CALLERS)))


def compile_and_drop(graph: Graph, rounds: int) -> None:
    for _ in range(rounds):
        glowpy.compile(graph).run(feeds(max(LENGTHS)))
    gc.collect()


def stays_flat(work: str, before: float) -> bool:
    after = resident_megabytes()
    print(f"{work}: {before:.1f} MB, then {after:.1f} MB ({after / before - 1:+.1%})")
    return after < before * (1 + MOST_GROWTH)


def main() -> bool:
    graph = network()
    compile_and_drop(graph, 10)
    before = resident_megabytes()
    compile_and_drop(graph, 200)
    verdicts = [stays_flat("200 rounds of compile and drop", before)]

    for threads in (1, 3, 8, 40, 2):
        load = Load(threads)
        wrong = load.mismatches(10_000)
        print(f"10,000 calls from {CALLERS} threads, with threads={threads}: {wrong} differ")
        verdicts.append(wrong == 0)

    before = resident_megabytes()
    wrong = load.mismatches(100_000)
    verdicts += [wrong == 0, stays_flat(f"100,000 more calls, of which {wrong} differ", before)]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(not main())

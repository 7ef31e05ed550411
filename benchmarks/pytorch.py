"""torch.compile beside eager mode and Inductor: python -m benchmarks.pytorch [NAME ...]

Each compiler has a process of its own, whose caches start empty. They take short turns with eager
mode. The second shape makes PyTorch trace again, with symbolic sizes.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

from benchmarks.latency import PAUSE_SECONDS, TURN_SECONDS
from benchmarks.machine import describe_machine
from benchmarks.pytorch_models import ARCHITECTURES

TURNS = 3
Result = dict[str, Any]

_name: str
_modules: dict[str, Any] = {}
"""Of this worker process, by engine."""


def start(name: str, threads: int) -> None:
    global _name
    warnings.filterwarnings("error", "glowpy leaves")
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    _name, _modules["eager"] = name, ARCHITECTURES[name].build()


def first_answer(engine: str, shape: int) -> tuple[float, float]:
    """Its seconds, and the greatest error in any output, relative to that output's largest."""
    inputs, began = ARCHITECTURES[_name].inputs_at(shape), time.perf_counter()
    if engine not in _modules:
        if engine == "inductor":
            from torch._inductor import config

            config.freezing = True
        _modules[engine] = torch.compile(_modules["eager"], backend=engine)
    results = _modules[engine](**inputs)
    seconds = time.perf_counter() - began
    pairs = zip(_tensors(results), _tensors(_modules["eager"](**inputs)), strict=True)
    return seconds, max(float((a - b).abs().max() / b.abs().max()) for a, b in pairs)


def _tensors(outputs: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(outputs) if isinstance(each, torch.Tensor)]


def turn(engine: str, shape: int) -> list[float]:
    module, inputs, times = _modules[engine], ARCHITECTURES[_name].inputs_at(shape), []
    module(**inputs)
    while sum(times) < TURN_SECONDS:
        began = time.perf_counter()
        module(**inputs)
        times.append(time.perf_counter() - began)
    return times


def measure(name: str, threads: int, inductor_shapes: int) -> list[Result]:
    context, results = multiprocessing.get_context("spawn"), []
    with ExitStack() as stack:
        workers, starts = {}, []
        for engine in ["glowpy", "inductor"][: 1 + bool(inductor_shapes)]:
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            workers[engine] = stack.enter_context(ProcessPoolExecutor(1, context))
            # Inductor keeps its precompiled headers in the temporary folder, whatever its cache is.
            folders = dict.fromkeys(
                ("GLOWPY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"), cache
            )
            with mock.patch.dict(os.environ, folders):
                starts.append(workers[engine].submit(start, name, threads))
        for started in starts:
            started.result()
        for shape, sizes in enumerate(ARCHITECTURES[name].shapes):
            engines = ["glowpy", "inductor"][: 1 + (shape < inductor_shapes)]
            firsts = {e: workers[e].submit(first_answer, e, shape).result() for e in engines}
            times = {engine: [] for engine in ("eager", *engines)}
            for engine in [*times] * TURNS:
                time.sleep(PAUSE_SECONDS)
                worker = workers.get(engine, workers["glowpy"])
                times[engine] += worker.submit(turn, engine, shape).result()
            results.append(
                {
                    "name": name,
                    "shape": sizes,
                    "threads": threads,
                    "error": firsts["glowpy"][1],
                    "steady": {engine: statistics.median(x) for engine, x in times.items()},
                    "first": {engine: seconds for engine, (seconds, _) in firsts.items()},
                }
            )
    return results


def ratios(result: Result) -> list[float | None]:
    """glowpy's time over eager mode's and Inductor's, and its first answer over Inductor's."""
    steady, first = result["steady"], result["first"]
    compared = (steady, "eager"), (steady, "inductor"), (first, "inductor")
    return [times["glowpy"] / times[peer] if peer in times else None for times, peer in compared]


def print_row(*cells: object) -> None:
    texts = (f"{x:.2f}" if isinstance(x, float) else "" if x is None else str(x) for x in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(ARCHITECTURES)}")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument(
        "--inductor-shapes", type=int, choices=range(3), default=1, help="how many it compiles"
    )
    parser.add_argument(
        "--results", type=Path, help="a folder for each model's results. Those in it are reused"
    )
    arguments = parser.parse_args()
    if strange := set(arguments.names) - set(ARCHITECTURES):
        parser.error(f"unknown architecture {min(strange)}")
    print(describe_machine(["glowpy", "torch", "transformers"]), end="\n\n")
    columns = "Model", "Shape", "Error", "ms", "First answer, s", "/ eager", "/ Inductor"
    print_row(*columns, "First / Inductor")
    print_row(*["---"] * 8)
    rows = []
    for name in arguments.names or ARCHITECTURES:
        saved = arguments.results and arguments.results / f"{name}-{arguments.threads}.json"
        if saved and saved.exists():
            results = json.loads(saved.read_text())
        else:
            results = measure(name, arguments.threads, arguments.inductor_shapes)
            if saved:
                saved.parent.mkdir(parents=True, exist_ok=True)
                saved.write_text(json.dumps(results))
        for each in results:
            rows.append(ratios(each))
            own = f"{each['error']:.0e}", each["steady"]["glowpy"] * 1e3, each["first"]["glowpy"]
            print_row(name, " x ".join(map(str, each["shape"])), *own, *rows[-1])
    known = (list(filter(None, column)) for column in zip(*rows, strict=True))
    print_row(
        "Geometric mean", *[None] * 4, *(statistics.geometric_mean(x) if x else None for x in known)
    )


if __name__ == "__main__":
    main()

"""The memory of several processes that serve one model: python -m benchmarks.sharing MODEL_DIR

They start together, first on an empty cache and then on a full one. Linux's proportional set size
counts a page that they share only once.
"""

import multiprocessing
import os
import re
import sys
from multiprocessing.synchronize import Barrier
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.engines import LOADERS, REFERENCE, load_feeds

PROCESSES = 4


def serve(engine: str, folder: Path, barrier: Barrier) -> None:
    run = LOADERS[engine](folder / "model.onnx", 1)
    run(load_feeds(folder))
    barrier.wait()
    barrier.wait()


def total_megabytes(engine: str, folder: Path) -> float:
    context = multiprocessing.get_context("spawn")
    arguments = (engine, folder, barrier := context.Barrier(PROCESSES + 1, timeout=600))
    servers = [context.Process(target=serve, args=arguments) for _ in range(PROCESSES)]
    for server in servers:
        server.start()
    barrier.wait()
    reports = [Path(f"/proc/{server.pid}/smaps_rollup").read_text() for server in servers]
    barrier.wait()
    for server in servers:
        server.join()
    return sum(int(re.findall(r"Pss:\s*(\d+)", report)[0]) for report in reports) * 1024 / 1e6


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    cases = {REFERENCE: REFERENCE, "glowpy, empty cache": "glowpy", "glowpy, full cache": "glowpy"}
    with TemporaryDirectory(prefix="glowpy-cache-") as os.environ["GLOWPY_CACHE_DIR"]:
        for case, engine in cases.items():
            print(f"{case}: {total_megabytes(engine, Path(sys.argv[1])):.0f} MB")

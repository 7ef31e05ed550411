"""Peak resident memory from load through ten calls: python -m benchmarks.peak_memory MODELS_DIR

It measures `resnet50`, `vit` and `gpt2`, or the models named after the folder, once they are built
there. Each figure is the high-water mark of a new process, imports included, from Linux's /proc.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.engines import LOADERS, REFERENCE, load_feeds
from benchmarks.machine import peak_resident_megabytes

CALLS = 10
THREADS = 2


def peak_megabytes(engine: str, model: Path, folder: Path) -> float:
    run, feeds = LOADERS[engine](model, THREADS), load_feeds(folder)
    for _ in range(CALLS):
        run(feeds)
    return peak_resident_megabytes()


def save(model: Path, saved: Path) -> None:
    import glowpy

    glowpy.compile(model).save(saved)


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(folder: Path) -> None:
    model = folder / "model.onnx"
    peer = in_new_process(peak_megabytes, REFERENCE, model, folder)
    print(f"{folder.name}, {REFERENCE}: {peer:.0f} MB")
    with TemporaryDirectory(prefix="glowpy-memory-") as scratch:
        os.environ["GLOWPY_CACHE_DIR"] = scratch
        saved = Path(scratch, "model.glow")
        for case, path in {"empty cache": model, "full cache": model, "saved": saved}.items():
            if path == saved:
                in_new_process(save, model, saved)
            own = in_new_process(peak_megabytes, "glowpy", path, folder)
            print(f"{folder.name}, glowpy, {case}: {own:.0f} MB, {own / peer:.2f} times as much")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or ["resnet50", "vit", "gpt2"]:
        measure(Path(sys.argv[1], name))

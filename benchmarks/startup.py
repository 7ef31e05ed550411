"""Time a new process to its first answer: python -m benchmarks.startup MODELS_DIR NAME...

glowpy runs with an empty cache and with a full one, and ONNX Runtime takes turns with it. Every
package's bytecode should have been compiled. `--beside DIR` adds the glowpy of another checkout.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import ROOT
from benchmarks.engines import REFERENCE
from benchmarks.failure import Failure


@dataclass(frozen=True)
class Startup:
    cold_seconds: float
    warm_seconds: float
    peer_seconds: float


def measure_startup(
    folder: Path, engine: str, threads: int, root: Path = ROOT
) -> Startup | Failure:
    seconds = []
    with TemporaryDirectory(prefix="glowpy-cache-") as cache:
        path = os.pathsep.join(map(str, (root, root / "backends")))
        environment = os.environ | {"GLOWPY_CACHE_DIR": cache, "PYTHONPATH": path}
        script = Path(__file__).with_name("first_answer.py")
        for each in (engine, engine, REFERENCE):
            command = [sys.executable, "-P", script, folder.absolute(), each, str(threads)]
            started_at = time.time()
            process = subprocess.run(command, env=environment, stdout=subprocess.PIPE)
            if process.returncode:
                return Failure.from_exit(process.returncode)
            seconds.append(float(process.stdout.splitlines()[-1]) - started_at)
    return Startup(*seconds)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--beside", type=Path)
    options = parser.parse_args()
    roots = [ROOT, *([options.beside.absolute()] if options.beside else [])]
    for name in options.names:
        rounds = [
            [measure_startup(options.folder / name, "glowpy", options.threads, r) for r in roots]
            for _ in range(options.rounds)
        ]
        for root, results in zip(roots, zip(*rounds, strict=True), strict=True):
            if failure := next((each for each in results if isinstance(each, Failure)), None):
                sys.exit(f"{name}: {failure.kind}")
            cold, warm, peer = map(statistics.median, zip(*map(astuple, results), strict=True))
            print(f"{name}, {root}: empty {cold:.2f} s, full {warm:.3f} s, peer {peer:.3f} s")


if __name__ == "__main__":
    main()

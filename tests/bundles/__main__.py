"""Runs many random graphs as bundles, for each target in turn."""

import argparse
import sys
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401 - it turns ONNX Runtime's telemetry off.
from tests.bundles.graphs import fault
from tests.differential.motifs import draw

TARGETS = ("host", "aarch64", "wasm32", "aarch64-dotprod", "cortex-m7", "riscv64", "cortex-m4")


def main():
    parser = argparse.ArgumentParser("python -m tests.bundles", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--graphs", type=int, default=700, help="how many seeds to try")
    parser.add_argument("--targets", nargs="+", default=TARGETS)
    options, faults = parser.parse_args(), 0
    for seed in range(options.first, options.first + options.graphs):
        target = options.targets[seed % len(options.targets)]
        with tempfile.TemporaryDirectory() as folder:
            try:
                problem = fault(draw(seed), Path(folder), target)
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
        if problem:
            faults += 1
            print(f"seed {seed} on {target}: {problem}\n", flush=True)
    print(f"{options.graphs} graphs, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())

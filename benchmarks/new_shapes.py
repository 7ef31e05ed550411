"""What a shape that was never seen costs: python -m benchmarks.new_shapes MODELS_DIR

It needs `minilm` and `gpt2` to have been built there, and reads Linux's /proc for the memory.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np

import glowpy
from benchmarks.machine import resident_megabytes
from glowpy.runtime.planner import Planner

SWEEPS = 5

Feeds = dict[str, np.ndarray]


def sentence(model: glowpy.Model, length: int) -> Feeds:
    return {name: np.ones((1, length), np.int64) for name in model.inputs}


def decode_step(model: glowpy.Model, past: int) -> Feeds:
    cache = np.zeros((1, 12, past, 64), np.float32)
    return dict.fromkeys(model.inputs, cache) | {
        "input_ids": np.ones((1, 1), np.int64),
        "attention_mask": np.ones((1, past + 1), np.int64),
        "position_ids": np.full((1, 1), past),
    }


def seconds(model: glowpy.Model, feeds: Feeds) -> np.ndarray:
    """Of a whole call, and of its part outside the kernels, whose noise would drown the rest."""
    executable, inside = model._compiled.sole_stage.executable, []
    run_steps = executable._run_steps

    def timed(*arguments: int) -> int:
        start = time.perf_counter()
        step = run_steps(*arguments)
        inside.append(time.perf_counter() - start)
        return step

    executable._run_steps, start = timed, time.perf_counter()
    model.run(feeds)
    whole, executable._run_steps = time.perf_counter() - start, run_steps
    return np.array([whole, whole - sum(inside)])


def measure(folder: Path, feeds_for: Callable[[glowpy.Model, int], Feeds], sizes: range) -> None:
    """Each shape runs twice, and the difference is what being new cost it."""
    model, extra, memory = glowpy.compile(folder / "model.onnx", threads=1), [], []
    with mock.patch.object(Planner, "specialise", side_effect=AssertionError("it compiled again")):
        for _ in range(SWEEPS):
            for size in sizes:
                feeds = feeds_for(model, size)
                extra.append(seconds(model, feeds) - seconds(model, feeds))
            memory.append(resident_megabytes())
    whole, outside = 1e3 * np.median(extra, axis=0)
    print(
        f"{folder.name}: a new shape adds {outside:.3f} ms outside the kernels and {whole:.3f} ms "
        f"in all; {memory[0]:.0f} MB after one sweep and {memory[-1]:.0f} MB after {SWEEPS}"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    measure(Path(sys.argv[1], "minilm"), sentence, range(1, 101))
    measure(Path(sys.argv[1], "gpt2"), decode_step, range(1, 201))

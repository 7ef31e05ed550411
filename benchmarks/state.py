"""What a carried cache costs at each depth: python -m benchmarks.state [DECODER.onnx]

It times an append by itself. Given a decoder, such as the one that examples/chat.py exports, it
also times a step with `carry=` and by hand. The two take turns on one thread, in processor time.
"""

import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np

import glowpy
from glowpy.graph import Builder, Graph
from glowpy.ir import TensorType

HEADS, SIZE, TURNS = 8, 128, 61


def appender() -> Graph:
    g = Builder(Graph())
    past = g.input("past", TensorType("float32", (1, HEADS, "n", SIZE)))
    row = g.input("row", TensorType("float32", (1, HEADS, 1, SIZE)))
    g.output("present", g.concat(past, row, axis=2))
    return g.graph


def feeds_at(model: glowpy.Model, depth: int) -> dict[str, np.ndarray]:
    """For one more token."""
    special = {"attention_mask": np.ones((1, depth + 1)), "position_ids": np.array([[depth]])}
    feeds = {}
    for name, type in model.inputs.items():
        shape = [size if isinstance(size, int) else 1 for size in type.shape]
        feeds[name] = special.get(name, np.ones(shape)).astype(type.dtype)
    return feeds


def microseconds(call: Callable[[], object]) -> float:
    start = time.thread_time()
    call()
    return 1e6 * (time.thread_time() - start)


def filled(model: glowpy.Model, depth: int) -> glowpy.State:
    state, rng = model.new_state(), np.random.default_rng(0)
    for name in state:
        batch, heads, _, size = state[name].shape
        state[name] = rng.standard_normal((batch, heads, depth, size), np.float32)
    return state


def time_appends(depths: tuple[int, ...]) -> None:
    model = glowpy.compile(appender(), threads=1, carry="auto")
    calls = [partial(model.run, feeds_at(model, depth), filled(model, depth)) for depth in depths]
    turns = [list(map(microseconds, calls)) for _ in range(TURNS)]
    for depth, times in zip(depths, zip(*turns, strict=True), strict=True):
        print(f"an append at depth {depth}: {statistics.median(times):.1f} µs")


def time_steps(path: str, depths: tuple[int, ...]) -> None:
    model, plain = (glowpy.compile(path, threads=1, carry=carry) for carry in ("auto", None))
    for depth in depths:
        state, feeds, turns = filled(model, depth), feeds_at(model, depth), []
        carried, by_hand = partial(model.run, feeds, state), partial(plain.run, feeds | dict(state))
        for _ in range(TURNS):
            turns.append((microseconds(carried), microseconds(by_hand)))
            state.truncate(depth)
        tracemalloc.start()
        returned = sum(output.nbytes for output in carried().values())
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        own, other = map(statistics.median, zip(*turns, strict=True))
        print(
            f"a step at depth {depth}: {own:,.0f} µs carried, {other:,.0f} µs by hand; "
            f"it allocates {peak:,} bytes and returns {returned:,}"
        )


if __name__ == "__main__":
    if len(sys.argv) > 2 or "--help" in sys.argv:
        sys.exit(__doc__)
    time_appends((16, 1024, 16384))
    for path in sys.argv[1:]:
        time_steps(path, (16, 1024))

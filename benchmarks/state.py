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

HEADS, SIZE, TURNS = 8, 128, 31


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
    """Of a second call. The first brings back what the other's turn pushed out of the caches."""
    call()
    start = time.thread_time()
    call()
    return 1e6 * (time.thread_time() - start)


def step_at(
    depth: int, model: glowpy.Model, feeds: dict[str, np.ndarray], state: glowpy.State
) -> dict[str, np.ndarray]:
    state.truncate(depth)
    return model.run(feeds, state)


def measure(source: Graph | str, depths: tuple[int, ...]) -> None:
    model, plain = (glowpy.compile(source, threads=1, carry=carry) for carry in ("auto", None))
    rng = np.random.default_rng(0)
    for depth in depths:
        state, feeds = model.new_state(), feeds_at(model, depth)
        for name in state:
            batch, heads, _, size = state[name].shape
            state[name] = rng.standard_normal((batch, heads, depth, size), np.float32)
        by_hand = partial(plain.run, feeds | dict(state))
        carried = partial(step_at, depth, model, feeds, state)
        times = [(microseconds(by_hand), microseconds(carried)) for _ in range(TURNS)]
        tracemalloc.start()
        returned = sum(output.nbytes for output in carried().values())
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        slow, fast = map(statistics.median, zip(*times, strict=True))
        print(
            f"depth {depth}: {fast:,.0f} µs carried, {slow:,.0f} µs by hand; "
            f"a step allocates {peak:,} bytes and returns {returned:,}"
        )


if __name__ == "__main__":
    if len(sys.argv) > 2 or "--help" in sys.argv:
        sys.exit(__doc__)
    measure(appender(), (16, 1024, 16384))
    for path in sys.argv[1:]:
        measure(path, (16, 1024))

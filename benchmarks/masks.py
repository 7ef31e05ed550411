"""What attention's bands save: python -m benchmarks.masks [THREADS]

Each row is ONNX's Attention over 8 heads of 64, in turns with the unmasked one.
"""

import sys
import time

import numpy as np
from onnx import parser

import glowpy

LENGTHS = (128, 512, 2048, 8192)
HEADS, DEPTH = 8, 64
FORMS = {
    "unmasked": "Attention(q, k, v)",
    "causal": "Attention<is_causal=1>(q, k, v)",
    "causal, padded": "Attention<is_causal=1>(q, k, v, is_token)",
    "window of 256": "Attention<is_causal=1, left_window_size=255>(q, k, v)",
}
SECONDS_PER_LENGTH, FEWEST_TURNS = 4, 3


def compiled(call: str, length: int, threads: int) -> glowpy.Model:
    tensor = f"float[1,{HEADS},n,{DEPTH}]"
    model = parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 25]>
        g({tensor} q, {tensor} k, {tensor} v, bool[1,n] is_token) => ({tensor} y) {{
            y = {call} }}"""
    )
    shapes = dict.fromkeys("qkv", (1, HEADS, length, DEPTH)) | {"is_token": (1, length)}
    return glowpy.compile(model, threads=threads, shapes=shapes)


def report(length: int, threads: int) -> None:
    random = np.random.default_rng(0)
    feeds = {name: random.standard_normal((1, HEADS, length, DEPTH), np.float32) for name in "qkv"}
    feeds["is_token"] = np.arange(length)[None] < length - 7
    models = {name: compiled(call, length, threads) for name, call in FORMS.items()}
    times: dict[str, list[float]] = {name: [] for name in FORMS}
    clock = time.thread_time if threads == 1 else time.perf_counter
    end = clock() + SECONDS_PER_LENGTH
    while clock() < end or len(times["unmasked"]) < FEWEST_TURNS:
        for name, model in models.items():
            start = clock()
            model.run(feeds)
            times[name].append(clock() - start)
    for name, model in models.items():
        ratio = np.median(np.divide(times[name], times["unmasked"]))
        milliseconds, arena = 1e3 * np.median(times[name]), model.memory_plan.size / 1e6
        print(
            f"{length:5} tokens, {name:14} {milliseconds:8.2f} ms, {ratio:.2f} of unmasked, "
            f"arena {arena:.2f} MB",
            flush=True,
        )


def main(threads: str = "1") -> None:
    for length in LENGTHS:
        report(length, int(threads))


if __name__ == "__main__":
    main(*sys.argv[1:])

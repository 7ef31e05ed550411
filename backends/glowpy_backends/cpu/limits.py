"""Measures how fast this machine can multiply, and how fast it can read memory."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from glowpy.codegen.linker import NativeCode, ObjectFile
from glowpy.compiler.backend import Limits
from glowpy.support.arrays import Array
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, LoopBuilder, fma
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.nodes import Kernel

# Many short attempts, so that one finds the cores free.
_MULTIPLYING_ATTEMPTS, _READING_ATTEMPTS = 40, 8
_ROUNDS = 2_000_000
# Enough independent sums to cover the latency of any core's multipliers, and of its memory.
_CHAINS, _STREAMS = 12, 4
_BEYOND_CACHES = 512 * 2**20


def measure_limits(target: Target, threads: int, load: Callable[[Kernel], ObjectFile]) -> Limits:
    small = [np.zeros(_CHAINS * target.lanes, np.float32) for _ in range(threads)]
    multiplying = _best_time(load(_multiply_adds(target)), small, _ROUNDS, _MULTIPLYING_ATTEMPTS)
    length = _BEYOND_CACHES // (threads * _STREAMS * target.vector_bytes)
    large = [np.ones(length * _STREAMS * target.lanes, np.float32) for _ in range(threads)]
    reading = _best_time(load(_reads(target)), large, length, _READING_ATTEMPTS)
    operations = 2 * threads * _ROUNDS * _CHAINS * target.lanes
    return Limits(operations / multiplying, sum(array.nbytes for array in large) / reading)


def _multiply_adds(target: Target) -> Kernel:
    k, lanes = LoopBuilder("multiply_adds"), target.lanes
    data = k.buffer_parameter("data", F32)
    sums, x = k.allocate("sums", F32.with_lanes(lanes), _CHAINS), k.let("x", data[Span(0, lanes)])
    for chain in k.unrolled("chain", _CHAINS):
        sums[chain] = data[Span(chain * lanes, lanes)]
    for _ in k.items():
        for chain in k.unrolled("chain", _CHAINS):
            sums[chain] = fma(x, x, sums[chain])
    for chain in k.unrolled("chain", _CHAINS):
        data[Span(chain * lanes, lanes)] = sums[chain]
    return k.finish()


def _reads(target: Target) -> Kernel:
    k, lanes = LoopBuilder("reads"), target.lanes
    data, sums = (
        k.buffer_parameter("data", F32),
        k.allocate("sums", F32.with_lanes(lanes), _STREAMS),
    )
    for stream in k.unrolled("stream", _STREAMS):
        sums[stream] = 0.0
    for item in k.items():
        for stream in k.unrolled("stream", _STREAMS):
            sums[stream] += data[Span((stream * k.end + item) * lanes, lanes)]
    for stream in k.unrolled("stream", _STREAMS):
        data[Span(stream * lanes, lanes)] = sums[stream]
    return k.finish()


def _best_time(code: ObjectFile, arrays: Sequence[Array], items: int, count: int) -> float:
    """Of all the threads together, each with an array of its own."""
    loaded = NativeCode(code)
    kernel = loaded.function()

    def run(array: Array) -> tuple[float, float]:
        arguments, start = np.array([array.ctypes.data], np.int64), time.perf_counter()
        kernel(arguments.ctypes.data, 0, items, 0)
        return start, time.perf_counter()

    with ThreadPoolExecutor(len(arrays)) as pool:
        attempts = [list(zip(*pool.map(run, arrays), strict=True)) for _ in range(count)]
    return float(min(max(ends) - min(starts) for starts, ends in attempts))

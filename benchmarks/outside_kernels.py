"""What a program of several stages spends outside its kernels, at sizes that it has never seen.

    python -m benchmarks.outside_kernels PIPER.onnx WHISPER/decoder_model_merged.onnx

It runs on one thread. A clock around each kernel adds its own cost to the time between them.
"""

import sys
import time
from collections.abc import Callable, Iterable
from unittest import mock

import numpy as np

import glowpy
from glowpy.runtime import dispatch
from glowpy.runtime.planner import Planner
from glowpy.runtime.tracing import Trace

MOST_KERNEL_CALLS = 4000

Feeds = dict[str, np.ndarray]


def timed(model: glowpy.Model, feeds: Feeds) -> tuple[Feeds, list[float]]:
    """The outputs, and the seconds in all, in Python, and in compiled code between kernels."""
    # `tracing` would hand each stage to Python, which is not how a call runs.
    trace, compiled = Trace(None, None, {}, None, MOST_KERNEL_CALLS), []
    trace._words[dispatch.FIRST_EVENT :] = 0  # Or its pages would be faulted in on the clock.
    (machine,) = model._compiled.runner._idle
    frames = [link.frame for links in machine.links.values() for link in links.by_address.values()]
    run_rows = machine._run_rows

    def timed_rows() -> int:
        start = time.perf_counter()
        status = run_rows()
        compiled.append(time.perf_counter() - start)
        return status

    for frame in frames:
        frame.words[dispatch.TRACE] = trace.address
    machine._run_rows, start = timed_rows, time.perf_counter()
    outputs = model.run(feeds)
    whole, machine._run_rows = time.perf_counter() - start, run_rows
    for frame in frames:
        frame.words[dispatch.TRACE] = 0
    *_, begins, ends = trace.events.T
    return outputs, [whole, whole - sum(compiled), sum(compiled) - (ends - begins).sum() / 1e9]


def report(
    name: str, model: glowpy.Model, feeds_for: Callable[[int, Feeds], Feeds], sizes: Iterable[int]
) -> None:
    outputs, times = {}, []
    for size in (1, 2, 3):
        outputs = model.run(feeds_for(size, outputs))
    with mock.patch.object(Planner, "specialise", side_effect=AssertionError("it compiled again")):
        for size in sizes:
            outputs, seconds = timed(model, feeds_for(size, outputs))
            times.append(seconds)
    whole, python, between = 1e3 * np.median(times, axis=0)
    print(
        f"{name}: {whole:.1f} ms a call, of which {python:.3f} ms are in Python and "
        f"{between:.3f} ms in compiled code between the kernels"
    )


def text(words: int, _: Feeds) -> Feeds:
    phonemes = np.random.default_rng(words).integers(14, 60, (1, 10 + 3 * words))
    lengths, scales = np.array([phonemes.size]), np.float32([0.667, 1, 0.8])
    return {"input": phonemes, "input_lengths": lengths, "scales": scales}


def decoding(model: glowpy.Model) -> Callable[[int, Feeds], Feeds]:
    """As Optimum feeds it: the first step fills the caches, and those of the encoder then stay."""
    types = {name: type for name, type in model.inputs.items() if name.startswith("past_")}
    pasts = {n: np.zeros((1, t.shape[1], 0, t.shape[3]), np.float32) for n, t in types.items()}
    width = model.inputs["encoder_hidden_states"].shape[-1]
    heard = np.random.default_rng(0).standard_normal((1, 1500, width), np.float32)

    def step(number: int, outputs: Feeds) -> Feeds:
        for name in pasts if outputs else ():
            if number == 2 or ".decoder." in name:
                pasts[name] = outputs[name.replace("past_key_values", "present")]
        given = {"input_ids": np.array([[number]]), "use_cache_branch": np.array([number > 1])}
        return given | pasts | {"encoder_hidden_states": heard}

    return step


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    piper, whisper = (glowpy.compile(path, threads=1) for path in sys.argv[1:])
    report("Piper, a new text", piper, text, np.random.default_rng(0).permutation(range(4, 34)))
    report("Whisper's merged decoder, a step", whisper, decoding(whisper), range(4, 200))

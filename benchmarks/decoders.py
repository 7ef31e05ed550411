"""SmolLM2-135M beside onnxruntime-genai and llama.cpp: python -m benchmarks.decoders MODELS_DIR

It needs `onnxruntime-genai`, `gguf`, and `llama-cpp-python` compiled for the host, and writes the
files that the folder lacks. Each engine has a process of its own, and they take short turns.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.decoder_engines import Decoder, Genai, Glowpy, Llama
from benchmarks.decoder_files import checkpoint, genai_folder, gguf_file
from benchmarks.machine import cpu_name, peak_resident_megabytes

TEXT = Path(__file__).with_name("alice.txt")
PROMPT, DEPTH, STEPS, WINDOW = 512, 1024, 16, 512
ENGINES = ("glowpy", "llama.cpp", "glowpy, same file", "onnxruntime-genai")
"""Each of ours comes before the peer that it is compared with."""
Opener = Callable[[int, bool], Decoder]

_decoder: Decoder
"""Of this worker process."""


def opener(engine: str, folder: Path, precision: str) -> Opener:
    if engine == "llama.cpp":
        return partial(Llama, gguf_file(folder, precision))
    if engine == "onnxruntime-genai":
        return partial(Genai, genai_folder(folder, precision))
    if engine == "glowpy":
        options = {"weights": precision, "precision": "int8", "cache": "float16"}
        return partial(Glowpy, genai_folder(folder, "fp32"), **options)
    return partial(_as_genai_runs_it, genai_folder(folder, precision))


def _as_genai_runs_it(folder: Path, threads: int, every_token: bool) -> Decoder:
    """With a float32 cache, and the logits of every token."""
    return Glowpy(folder, threads, every_token=True, precision="declared")


def start(open_decoder: Opener, threads: int) -> None:
    global _decoder
    _decoder = open_decoder(threads, False)


def weight_bytes() -> int:
    return _decoder.weight_bytes()


def fill(tokens: np.ndarray) -> None:
    _decoder.rewind(0)
    for part in np.split(tokens, len(tokens) // PROMPT):
        _decoder.feed(part)


def turn(clock: Callable[[], float], depth: int, calls: np.ndarray) -> float:
    """The median of the calls, which are the rows."""
    _decoder.rewind(depth)
    seconds = []
    for tokens in calls:
        began = clock()
        _decoder.feed(tokens)
        seconds.append(clock() - began)
    time.sleep(0.05)  # Its threads stop spinning before the next engine's turn.
    return statistics.median(seconds)


def quality(open_decoder: Opener, tokens: np.ndarray, reference: Path) -> tuple[float, float]:
    """The perplexity, and the mean Kullback-Leibler divergence from the first model that was run.

    Each token is predicted from those before it in its window.
    """
    from scipy.special import log_softmax

    decoder, losses, divergences = open_decoder(1, True), [], []
    for first in range(0, len(tokens) - 1, WINDOW):
        window = tokens[first : first + WINDOW + 1]
        decoder.rewind(0)
        scores = log_softmax(decoder.feed(window[:-1]), axis=-1)
        losses += list(-scores[np.arange(len(scores)), window[1:]])
        if not (path := reference / f"{first}.npy").exists():
            np.save(path, scores)
        exact = np.load(path)
        divergences += list((np.exp(exact) * (exact - scores)).sum(axis=-1))
    return float(np.exp(np.mean(losses, dtype=np.float64))), float(np.mean(divergences))


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def memory_speed(threads: int) -> float:
    from glowpy_backends.cpu import CpuBackend

    return CpuBackend().limits(threads).bytes


def print_speeds(
    openers: dict[str, Opener], tokens: np.ndarray, threads: int, options: argparse.Namespace
) -> None:
    clock = time.process_time if options.processor_time else time.perf_counter
    times: dict[str, list[list[float]]] = {name: [] for name in openers}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(new_process()) for name in openers}

        def each(function: Callable[..., object], *arguments: object) -> dict:
            return {
                n: worker.submit(function, *arguments).result() for n, worker in workers.items()
            }

        def measure(turns: int, depth: int, calls: np.ndarray) -> None:
            rounds = [each(turn, clock, depth, calls) for _ in range(turns)]
            for name in openers:
                times[name].append([seconds[name] for seconds in rounds])

        for open_decoder in openers.values():  # Peak memory is that of a start with a full cache.
            if open_decoder.func not in (Llama, Genai):
                with new_process() as worker:
                    worker.submit(start, open_decoder, threads).result()
        for name, worker in workers.items():
            worker.submit(start, openers[name], threads).result()
        each(fill, tokens[:DEPTH])
        measure(options.turns, DEPTH, tokens[DEPTH : DEPTH + STEPS, None])
        measure(options.turns, 0, tokens[:STEPS, None])
        measure(-(-options.turns // 3), 0, tokens[None, :PROMPT])
        peaks, sizes = each(peak_resident_megabytes), each(weight_bytes)

    limit = memory_speed(threads)
    print(f"\nthreads={threads}, memory at {limit / 1e9:.1f} GB/s. In tokens per second:\n")
    print("| Engine | At depth 0 | At 1,024 | Prompt of 512 | Weights, MB | Peak memory, MB |")
    print("|---|---|---|---|---|---|")
    for name, (deep, shallow, prompt) in times.items():
        rates = [n / statistics.median(t) for n, t in ((1, shallow), (1, deep), (PROMPT, prompt))]
        cells = " | ".join(f"{x:.0f}" for x in (*rates, sizes[name] / 1e6, peaks[name]))
        print(f"| {name} | {cells} |")
    print()
    for ours, peer in zip(ENGINES[::2], ENGINES[1::2], strict=True):
        if ours in times and peer in times:
            deep, shallow, prompt = (
                np.median(np.divide(a, b)) for a, b in zip(times[ours], times[peer], strict=True)
            )
            print(f"{ours} takes {shallow:.2f}, {deep:.2f} and {prompt:.2f} of {peer}'s time.")
    for name in {"glowpy", "llama.cpp"} & times.keys():  # These read all their weights in a step.
        share = sizes[name] / statistics.median(times[name][1]) / limit
        print(f"At depth 0, {name} reads its weights at {share:.0%} of the memory's speed.")


def print_qualities(openers: dict[str, Opener], tokens: np.ndarray) -> None:
    print("\n| Engine | Perplexity | Divergence from float32 |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        for name, open_decoder in openers.items():
            with new_process() as worker:
                found = worker.submit(quality, open_decoder, tokens, Path(folder)).result()
            print(f"| {name} | {found[0]:.2f} | {found[1]:.4f} |")


def main() -> None:
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--weights", nargs="+", choices=("int4", "int8"), default=("int4", "int8"))
    parser.add_argument("--threads", nargs="*", type=int, default=(1, 2))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--perplexity", action="store_true")
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(checkpoint() / "tokenizer.json"))
    tokens = np.array(tokenizer.encode(TEXT.read_text(encoding="utf-8")).ids)
    print(f"{cpu_name()}, {len(tokens)} tokens")
    judged: dict[str, Opener] = {"float32": partial(Glowpy, genai_folder(options.models, "fp32"))}
    for precision in options.weights:
        openers = {name: opener(name, options.models, precision) for name in options.engines}
        judged |= {f"{name}, {precision}": each for name, each in openers.items()}
        for threads in options.threads:
            print(f"\n## {precision}")
            print_speeds(openers, tokens, threads, options)
    if options.perplexity:
        print_qualities(judged, tokens)


if __name__ == "__main__":
    main()

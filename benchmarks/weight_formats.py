"""Speed and perplexity of distilgpt2 by `weights=`: python -m benchmarks.weight_formats MODELS_DIR

It needs `gpt2` to have been built there. Name formats after the folder to measure only those.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np

import glowpy
from benchmarks.engines import Feeds, load_feeds

FORMATS = ("bfloat16", "float16", "int8", "int4")
# Chapter 1 of Lewis Carroll's "Alice's Adventures in Wonderland" (1865), in the public domain.
TEXT = Path(__file__).with_name("alice.txt")
WINDOW = 256
TURNS, CALLS_PER_TURN = 10, 10


def token_windows() -> list[np.ndarray]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    tokens = np.array(tokenizer(TEXT.read_text(encoding="utf-8"), verbose=False)["input_ids"])
    return [tokens[start : start + WINDOW] for start in range(0, len(tokens) - 1, WINDOW)]


def perplexity(model: glowpy.Model, step: Feeds, windows: list[np.ndarray]) -> float:
    """Each token is predicted from those before it in its window, a token per call."""
    losses = []
    cached = [name for name in step if name.startswith("past")]
    for tokens in windows:
        cache = [step[name][:, :, :0] for name in cached]
        for position, following in enumerate(tokens[1:]):
            feeds = dict(zip(cached, cache, strict=True)) | {
                "input_ids": tokens[None, position : position + 1],
                "attention_mask": np.ones((1, position + 1), np.int64),
                "position_ids": np.full((1, 1), position),
            }
            logits, *cache = model.run(feeds).values()
            scores = logits[0, 0].astype(np.float64)
            scores -= scores.max()
            losses.append(np.log(np.exp(scores).sum()) - scores[following])
    return float(np.exp(np.mean(losses)))


def step_seconds(models: dict[str, glowpy.Model], step: Feeds) -> dict[str, float]:
    """The median call. The models take turns, so that a noisy moment is shared among them."""
    times: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(TURNS):
        for name, model in models.items():
            for _ in range(CALLS_PER_TURN):
                start = time.perf_counter()
                model.run(step)
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(calls) for name, calls in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("formats", nargs="*", default=FORMATS)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    folder = arguments.models / "gpt2"
    models = {
        name or "float32": glowpy.compile(
            folder / "model.onnx", threads=arguments.threads, weights=name
        )
        for name in (None, *arguments.formats)
    }
    step, windows = load_feeds(folder), token_windows()
    seconds = step_seconds(models, step)
    scores = {name: perplexity(model, step, windows) for name, model in models.items()}
    print(f"{sum(map(len, windows))} tokens\n")
    print("| `weights` | Step, ms | Times faster | Perplexity | Change |\n|---|---|---|---|---|")
    for name in models:
        speed, change = seconds["float32"] / seconds[name], scores[name] / scores["float32"] - 1
        print(
            f"| {name} | {1e3 * seconds[name]:.1f} | {speed:.2f} "
            f"| {scores[name]:.2f} | {change:+.2%} |"
        )


if __name__ == "__main__":
    main()

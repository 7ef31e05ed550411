"""What the examples that generate text share: exporting a decoder, and sampling from it."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

import glowpy

EXPORTS = user_cache_path("glowpy-examples")
CANDIDATES = 40


def cache_names(tense: str, layers: int) -> list[str]:
    """`carry="auto"` pairs each "present" with its "past"."""
    return [f"{tense}.{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]


def export(repo: str, path: Path) -> None:
    """Write a model from new tokens and the cache to the next token's logits and the new cache."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32)

        def forward(self, tokens: torch.Tensor, past: list[torch.Tensor]) -> list[torch.Tensor]:
            cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
            logits = self.model(tokens, past_key_values=cache, logits_to_keep=1).logits
            return [logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))]

    print(f"Exporting {repo} to {path}", file=sys.stderr)
    step, tokens, filled = Step().eval(), torch.tensor([[1, 2, 3]]), DynamicCache()
    step.model(torch.tensor([[1] * 5]), past_key_values=filled)
    layers = filled.layers
    past = [t.detach().contiguous() for layer in layers for t in (layer.keys, layer.values)]
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        step,
        (tokens, past),
        path,
        input_names=["tokens", *cache_names("past", len(layers))],
        output_names=["logits", *cache_names("present", len(layers))],
        dynamic_shapes=({1: "length"}, [{2: "past"}] * len(past)),
        verbose=False,
    )


def sample(logits: np.ndarray, temperature: float, rng: np.random.Generator) -> int:
    """Draw one of the likeliest tokens. The largest under Gumbel noise follows the softmax."""
    best = np.argpartition(logits, -CANDIDATES)[-CANDIDATES:]
    return int(best[np.argmax(logits[best] + temperature * rng.gumbel(size=CANDIDATES))])


def generate(
    model: glowpy.Model,
    state: glowpy.State,
    tokens: list[int],
    temperature: float,
    rng: np.random.Generator,
) -> Iterator[int]:
    """The first call reads the given tokens, and each later one only the newest."""
    while True:
        logits = model.run({"tokens": [tokens]}, state=state)["logits"]
        tokens = [sample(logits[0, -1], temperature, rng)]
        yield tokens[0]

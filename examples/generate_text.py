"""Continue a text with distilgpt2, a token at a time, over a growing cache of keys and values."""

import sys
from itertools import islice, takewhile
from pathlib import Path
from time import perf_counter
from typing import Annotated

import numpy as np
import typer
from huggingface_hub import hf_hub_download
from language_models import EXPORTS, export, generate
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import glowpy

REPO = "distilbert/distilgpt2"
CONTEXT, END_OF_TEXT = 1024, 50256
EXPORTED = EXPORTS / "distilgpt2.onnx"


def main(
    prompt: str,
    tokens: Annotated[int, typer.Option(min=1, help="The most tokens to add.")] = 60,
    temperature: Annotated[float, typer.Option(min=0, help="0 takes the likeliest.")] = 0.8,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the text repeatable.")] = None,
    onnx: Annotated[Path, typer.Option(help="Where the model is kept once exported.")] = EXPORTED,
) -> None:
    """Continue PROMPT with distilgpt2."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json"))
    ids = tokenizer.encode(prompt).ids or [END_OF_TEXT]
    if len(ids) + tokens > CONTEXT:
        raise typer.BadParameter(f"{len(ids)} + {tokens} tokens exceed the model's {CONTEXT}")
    if not onnx.exists():
        export(REPO, onnx)
    model = glowpy.compile(onnx, carry="auto")
    drawn = generate(model, model.new_state(), ids, temperature, np.random.default_rng(seed))

    print(prompt, end="", flush=True)
    stream, times = DecodeStream(), []  # The stream holds back a character split between tokens.
    for token in islice(takewhile(lambda token: token != END_OF_TEXT, drawn), tokens):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
        times.append(perf_counter())
    print()
    if len(times) > 1:
        print(f"{1 / np.diff(times).mean():.0f} tokens a second", file=sys.stderr)


if __name__ == "__main__":
    typer.run(main)

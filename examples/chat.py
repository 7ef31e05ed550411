"""A streaming chat with SmolLM2. One state holds the conversation, so no turn is read twice."""

import sys
from itertools import islice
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

REPO, CONTEXT = "HuggingFaceTB/SmolLM2-135M-Instruct", 8192
END_OF_TURN = "<|im_end|>"
OPENING = "<|im_start|>system\nYou are a helpful assistant."
TURN = END_OF_TURN + "\n<|im_start|>user\n{}" + END_OF_TURN + "\n<|im_start|>assistant\n"


def main(
    tokens: Annotated[int, typer.Option(min=1, help="The most tokens in an answer.")] = 200,
    temperature: Annotated[float, typer.Option(min=0, help="0 takes the likeliest.")] = 0.3,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the chat repeatable.")] = None,
    weights: Annotated[str | None, typer.Option(help="A narrower format, such as int8.")] = None,
    onnx: Annotated[Path, typer.Option(help="Where the model is kept once exported.")] = (
        EXPORTS / "smollm2.onnx"
    ),
) -> None:
    """Answer each line of the standard input. The line /undo takes the last exchange back."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json"))
    if not onnx.exists():
        export(REPO, onnx)
    model = glowpy.compile(onnx, carry="auto", weights=weights)
    state, rng = model.new_state(), np.random.default_rng(seed)
    unread = tokenizer.encode(OPENING).ids
    earlier: list[tuple[int, list[int]]] = []
    print("Ready.", file=sys.stderr)
    for line in filter(None, map(str.strip, sys.stdin)):
        if line == "/undo":
            length, unread = earlier.pop() if earlier else (0, unread)
            state.truncate(length)
            continue
        prompt = unread + tokenizer.encode(TURN.format(line)).ids
        if state.length + len(prompt) + tokens > CONTEXT:
            print(f"That could pass the model's {CONTEXT} tokens. Try /undo.", file=sys.stderr)
            continue
        earlier.append((state.length, unread))
        stream, times = DecodeStream(), []  # It holds back a character split between tokens.
        for token in islice(generate(model, state, prompt, temperature, rng), tokens):
            # The model has yet to read its newest token. The next turn opens with the end of this.
            unread = [] if token == tokenizer.token_to_id(END_OF_TURN) else [token]
            if not unread:
                break
            print(stream.step(tokenizer, token) or "", end="", flush=True)
            times.append(perf_counter())
        print(flush=True)
        if len(times) > 1:
            print(f"[{1 / np.diff(times).mean():.0f} tokens a second]", file=sys.stderr)


if __name__ == "__main__":
    typer.run(main)

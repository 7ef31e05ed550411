"""Search a text by meaning, with all-MiniLM-L6-v2."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import glowpy

REPO = "Xenova/all-MiniLM-L6-v2"
BATCH = 16
MOST_TOKENS = 256


class Embedder:
    def __init__(self) -> None:
        self.model = glowpy.compile(hf_hub_download(REPO, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json"))
        # Each batch is as long as its longest sentence: one compilation serves every shape.
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        """A unit vector for each sentence, along the mean of its tokens' vectors."""
        encodings = self.tokenizer.encode_batch(sentences)
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = (self.model.run(feeds)["last_hidden_state"] * mask[..., None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def sentences_of(text: str) -> list[str]:
    parts = re.split(r"(?<=[.!?])\s+|\n\s*\n", text)
    return [" ".join(part.split()) for part in parts if part.strip()]


def main(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The text to search.")],
    queries: Annotated[list[str], typer.Argument(help="What to look for, each in quotes.")],
    top: Annotated[int, typer.Option(min=1, help="Sentences to show for each query.")] = 3,
) -> None:
    """Print the sentences of FILE that are nearest in meaning to each query."""
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise typer.BadParameter(f"{file} is not UTF-8 text, so save it as that: {error}") from None
    # In order of length, a batch needs little padding.
    sentences = sorted(sentences_of(text), key=len)
    if not sentences:
        raise typer.BadParameter(f"{file} holds no text")
    embedder = Embedder()
    batches = (sentences[start : start + BATCH] for start in range(0, len(sentences), BATCH))
    vectors = np.concatenate([embedder.embed(batch) for batch in batches])
    for query, similarities in zip(queries, embedder.embed(queries) @ vectors.T, strict=True):
        print(query)
        for index in np.argsort(-similarities)[:top]:
            print(f"  {similarities[index]:.2f}  {sentences[index]}")


if __name__ == "__main__":
    typer.run(main)

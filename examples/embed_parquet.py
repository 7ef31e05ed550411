"""Embed a Parquet file of sentences on Ray, with all-MiniLM-L6-v2."""

import os
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from unittest import mock

import numpy as np
import typer
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from glowpy.ray import Predictor

REPO = "Xenova/all-MiniLM-L6-v2"
BATCH = 32
MOST_TOKENS = 256


class Embedder(Predictor):
    """Ray makes one in each worker, and another if that worker dies."""

    def __init__(self, model: str, tokenizer: str, column: str) -> None:
        super().__init__(model)
        self.column = column
        self.tokenizer = Tokenizer.from_file(tokenizer)
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Adds a unit vector for each sentence, along the mean of its tokens' vectors."""
        encodings = self.tokenizer.encode_batch([text or "" for text in batch[self.column]])
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = self.model.run(feeds)["last_hidden_state"]
        sums = tokens.sum(axis=1, where=mask[..., None] == 1)
        return {**batch, "embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


@contextmanager
def ray_instance(address: str | None, cpus: int) -> Iterator[None]:
    """The cluster at `address`, or else an instance of its own that keeps to this machine."""
    with TemporaryDirectory() as home, mock.patch.dict(os.environ):
        if address is None:
            _keep_to_this_machine(Path(home))
            # The newer reader starts eight more processes, which a small instance has no room for.
            os.environ["RAY_DATA_USE_DATASOURCE_V2"] = "0"
        import ray  # It reads its settings now.

        # Reading and writing need a CPU that no worker holds, or they would wait forever.
        local = {"address": "local", "num_cpus": cpus + 1, "include_dashboard": False}
        with ray.init(address) if address else ray.init(**local):
            yield


def _keep_to_this_machine(home: Path) -> None:
    # Even with usage statistics off, Ray asks the metadata services which cloud it is in, unless
    # it finds this file at home. What else is looked for there has to stay where it is.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ["PYTHONUSERBASE"] = site.getuserbase()
    os.environ["HOME"] = str(home)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # On any system, this makes it listen on the loopback address alone.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def embed(
    source: str,
    destination: str,
    embedder: type[Embedder],
    arguments: list[str],
    workers: int,
    cpus: int,
) -> None:
    import ray

    sentences = ray.data.read_parquet(source, override_num_blocks=4 * workers)
    embedded = sentences.map_batches(
        embedder,
        fn_constructor_args=arguments,
        batch_size=BATCH,
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=cpus,
    )
    embedded.write_parquet(destination)


def main(
    source: Annotated[str, typer.Argument(help="A Parquet file or folder.")],
    destination: Annotated[str, typer.Argument(help="A new folder for the rows with vectors.")],
    column: Annotated[str, typer.Option(help="The column that has the sentences.")] = "text",
    model: Annotated[str | None, typer.Option(help="An ONNX or saved model.")] = None,
    tokenizer: Annotated[str | None, typer.Option(help="Its tokenizer.json.")] = None,
    workers: Annotated[int, typer.Option(min=1)] = 2,
    cpus: Annotated[int, typer.Option(min=1, help="For each worker.")] = 1,
    address: Annotated[str | None, typer.Option(help="Of a cluster that sees these paths.")] = None,
) -> None:
    """Write the rows of SOURCE to DESTINATION, each with the embedding of its sentence."""
    if Path(destination).exists():
        raise typer.BadParameter(f"{destination} exists already")
    model = model or hf_hub_download(REPO, "onnx/model.onnx")
    tokenizer = tokenizer or hf_hub_download(REPO, "tokenizer.json")
    with ray_instance(address, workers * cpus):
        embed(source, destination, Embedder, [model, tokenizer, column], workers, cpus)


if __name__ == "__main__":
    typer.run(main)

"""Train a small convolutional network on handwritten digits, with nothing but glowpy.

digits/README.md says where the data come from.
"""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console
from rich.progress import track

from glowpy import graph, ir, training

DATA = Path(__file__).parent / "digits"
BATCH = 32
FIRST_RATE = 5e-3


def network(random: np.random.Generator) -> graph.Graph:
    g = graph.Builder(graph.Graph("digits"))

    def weights(name: str, shape: tuple[int, ...], inputs: int, outputs: int) -> list[ir.Value]:
        """A state is trained. At this scale, a layer's results are as large as its inputs."""
        initial = random.normal(0, math.sqrt(2 / inputs), shape).astype(np.float32)
        return [
            g.state(f"{name}.weights", initial),
            g.state(f"{name}.bias", np.zeros(outputs, "f4")),
        ]

    def convolve(name: str, x: ir.Value, filters: int) -> ir.Value:
        channels = x.type.shape[-1]
        parameters = weights(name, (filters, 3, 3, channels), 9 * channels, filters)
        y = g.relu(g.convolution(x, *parameters, kernels=(3, 3), pads=(1, 1, 1, 1)))
        return g.max_pool(y, kernels=(2, 2), strides=(2, 2))

    def connect(name: str, x: ir.Value, outputs: int) -> ir.Value:
        inputs = x.type.shape[-1]
        return g.fully_connected(x, *weights(name, (inputs, outputs), inputs, outputs))

    x = g.input("images", ir.TensorType("float32", ("batch", 8, 8, 1)))
    x = convolve("second", convolve("first", x, 32), 64)
    x = g.relu(connect("hidden", g.reshape(x, ("batch", 2 * 2 * 64)), 64))
    g.output("logits", connect("last", x, 10))
    return g.graph


def digits(name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(DATA / f"{name}.npz") as file:
        return file["images"].reshape(-1, 8, 8, 1), file["labels"]


def main(
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the training digits.")] = 20,
    seed: Annotated[int, typer.Option(min=0, help="For the first weights and the shuffles.")] = 0,
) -> None:
    """Train from scratch. The last line is the accuracy on held-out digits, in percent."""
    random = np.random.default_rng(seed)
    trainer = training.Trainer(network(random), training.CrossEntropy("logits"), training.Adam())
    images, labels = digits("training")
    for epoch in track(range(epochs), "Training", console=Console(stderr=True)):
        trainer.learning_rate = FIRST_RATE * (1 + math.cos(math.pi * epoch / epochs)) / 2
        batches = np.split(random.permutation(len(images)), range(BATCH, len(images), BATCH))
        losses = [
            trainer.step({"images": images[rows], "labels": labels[rows]}) for rows in batches
        ]
    print(f"The mean loss of the last epoch was {np.mean(losses):.4f}.")

    images, labels = digits("held_out")
    guesses = trainer.compile().run({"images": images})["logits"].argmax(axis=1)
    print(f"Accuracy on {len(labels)} held-out digits, in percent:")
    print(f"{100 * np.mean(guesses == labels):.2f}")


if __name__ == "__main__":
    typer.run(main)

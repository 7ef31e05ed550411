"""A training step beside eager PyTorch's, and the two's losses: python -m benchmarks.training"""

import copy
import io
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
import typer
from rich import box
from rich.console import Console
from rich.table import Table
from torch import nn

from benchmarks.machine import describe_machine
from glowpy import training

COMPARED_STEPS = 20
MOST_LOSS_GAP = 1e-3
STEPS_PER_TURN = 10
# Long enough for the other engine's threads to stop spinning.
PAUSE_SECONDS = 0.2

Step = Callable[[np.ndarray, np.ndarray], float]


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        normal = self.norm1(x)
        query, key, value = (
            project(normal).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(nn.functional.gelu(self.up(self.norm2(x))))


class Transformer(nn.Module):
    def __init__(self, words: int = 1000, length: int = 64, width: int = 128) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.places = nn.Parameter(torch.randn(length, width))
        self.blocks = nn.Sequential(Block(width, 4), Block(width, 4), nn.LayerNorm(width))
        self.head = nn.Linear(width, 10)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.blocks(self.words(tokens) + self.places).mean(1))


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 10)
    )


def cnn() -> nn.Module:
    layers = []
    for channels, filters in ((3, 32), (32, 64), (64, 128)):
        layers += nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, 10))


def cnn_batch_norm() -> nn.Module:
    layers = []
    for channels, filters, stride in ((3, 32, 1), (32, 64, 2), (64, 64, 1), (64, 128, 2)):
        convolution = nn.Conv2d(channels, filters, 3, stride, padding=1, bias=False)
        layers += convolution, nn.BatchNorm2d(filters), nn.ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10))


@dataclass(frozen=True)
class Task:
    network: Callable[[], nn.Module]
    batch: Callable[[np.random.Generator], np.ndarray]
    ours: training.SGD | training.Adam
    theirs: Callable[..., torch.optim.Optimizer]


def normal(*shape: int) -> Callable[[np.random.Generator], np.ndarray]:
    return lambda random: random.standard_normal(shape, np.float32)


# PyTorch's optimisers move every row of an embedding table, so here glowpy's do too.
ADAM = training.Adam(1e-3, sparse=False), lambda weights: torch.optim.Adam(weights, 1e-3)
SGD = (
    training.SGD(0.01, momentum=0.9, weight_decay=1e-4),
    lambda weights: torch.optim.SGD(weights, 0.01, momentum=0.9, weight_decay=1e-4),
)
TASKS = {
    "mlp": Task(mlp, normal(128, 784), *SGD),
    "cnn": Task(cnn, normal(64, 3, 32, 32), *SGD),
    "cnn_batch_norm": Task(cnn_batch_norm, normal(64, 3, 32, 32), *SGD),
    "transformer": Task(Transformer, lambda random: random.integers(1000, size=(16, 64)), *ADAM),
}


def fresh_network(task: Task) -> nn.Module:
    """No two of its tensors are equal, or the exporter would merge them."""
    torch.manual_seed(0)
    network = task.network()
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            tensor += 1e-3 * torch.randn_like(tensor)
    return network


def glowpy_step(task: Task, network: nn.Module, threads: int) -> Step:
    file, example = io.BytesIO(), torch.from_numpy(task.batch(np.random.default_rng(0)))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(network),
            (example,),
            file,
            input_names=["x"],
            output_names=["logits"],
            dynamic_axes={"x": {0: "batch"}},
            do_constant_folding=False,  # It would fold batch normalization into the filters.
            dynamo=False,
        )
    loss = training.CrossEntropy("logits")
    trainer = training.Trainer(file.getvalue(), loss, task.ours, threads=threads)
    return lambda x, labels: trainer.step({"x": x, "labels": labels})


def pytorch_step(task: Task, network: nn.Module) -> Step:
    optimizer = task.theirs(network.parameters())

    def step(x: np.ndarray, labels: np.ndarray) -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(torch.from_numpy(x)), torch.from_numpy(labels))
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def measure(task: Task, threads: int, rounds: int) -> tuple[float, list[float]]:
    """The largest gap between the losses, and each engine's median time for a step."""
    torch.set_num_threads(threads)
    network, random = fresh_network(task), np.random.default_rng(1)
    steps = glowpy_step(task, network, threads), pytorch_step(task, network)
    inputs = [task.batch(random) for _ in range(COMPARED_STEPS)]
    batches = [(x, random.integers(10, size=len(x))) for x in inputs]
    ours, theirs = (np.array([step(*batch) for batch in batches]) for step in steps)

    seconds: list[list[float]] = [[], []]
    for _ in range(rounds):
        for step, times in zip(steps, seconds, strict=True):
            time.sleep(PAUSE_SECONDS)
            for batch in batches[:STEPS_PER_TURN]:
                start = time.perf_counter()
                step(*batch)
                times.append(time.perf_counter() - start)
    return float(abs(ours - theirs).max()), [statistics.median(times) for times in seconds]


def main(
    models: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(TASKS)}.")] = None,
    threads: Annotated[list[int] | None, typer.Option(min=1, show_default="1 and 2")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Timed turns for each engine.")] = 5,
) -> None:
    """Time a training step in glowpy and in eager PyTorch, from the same weights and batches.

    Exits with status 1 if their losses part by more than 1e-3 within twenty steps.
    """
    if strays := set(models or ()) - TASKS.keys():
        raise typer.BadParameter(f"unknown model {min(strays)!r}; choose from {', '.join(TASKS)}")
    columns = "model", "threads", "glowpy ms", "PyTorch ms", "ratio", "loss gap"
    table, gaps = Table(*columns, box=box.MARKDOWN), []
    for name in models or TASKS:
        for count in threads or (1, 2):
            gap, (ours, theirs) = measure(TASKS[name], count, rounds)
            times = f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}", f"{ours / theirs:.2f}"
            table.add_row(name, str(count), *times, f"{gap:.1e}")
            gaps.append(gap)
    Console(highlight=False).print(describe_machine(["glowpy", "torch"]), table)
    if not all(gap <= MOST_LOSS_GAP for gap in gaps):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)

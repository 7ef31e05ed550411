"""Train the demo's network, and write digits.onnx, training.npz and held_out.npz beside this file.

Needs the `bench` extra, for PyTorch and scikit-learn.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

HERE = Path(__file__).parent
SEED = 0
EPOCHS = 40
BATCH = 32
FULL_INK = 16  # A pixel counts the inked points in a 4x4 block of the scan.


def network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 2 * 2, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            logits = model(images[batch])
            nn.functional.cross_entropy(logits, labels[batch], label_smoothing=0.1).backward()
            optimizer.step()
        schedule.step()
    model.eval()


def export(model: nn.Module, example: torch.Tensor, path: Path) -> None:
    program = torch.onnx.export(
        model,
        (example,),
        input_names=["images"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )
    proto = program.model_proto
    graph = proto.graph
    # The exporter's notes include stack traces, with the paths of the machine that ran it.
    values = *graph.input, *graph.output, *graph.value_info, *graph.initializer
    for part in (proto, graph, *graph.node, *values):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.checker.check_model(proto, full_check=True)
    onnx.save(proto, path)


def main() -> None:
    torch.manual_seed(SEED)
    torch.set_num_threads(1)  # The order of a sum, and so the weights, depend on the count.
    digits = load_digits()
    images = (digits.images[:, None] / FULL_INK).astype(np.float32)
    train_images, held_images, train_labels, held_labels = train_test_split(
        images, digits.target, test_size=0.2, stratify=digits.target, random_state=SEED
    )

    model = network()
    train(model, torch.from_numpy(train_images), torch.from_numpy(train_labels))
    export(model, torch.from_numpy(held_images), HERE / "digits.onnx")
    np.savez_compressed(HERE / "training.npz", images=train_images, labels=train_labels)
    np.savez_compressed(HERE / "held_out.npz", images=held_images, labels=held_labels)

    predictions = model(torch.from_numpy(held_images)).argmax(1).numpy()
    print(f"{(predictions == held_labels).sum()} of {len(held_labels)} held-out digits are right")


if __name__ == "__main__":
    main()

"""What test_ray.py runs on Ray, in a process of its own: python -m tests.saving.ray_job FOLDER"""

import os
import runpy
import signal
import sys
from pathlib import Path

import numpy as np

import glowpy
from glowpy.ray import Predictor

FOLDER = Path(sys.argv[1])
example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "embed_parquet.py"))


class Mortal(example["Embedder"]):
    """Notes each loading of the model. The first worker to reach a third batch is killed."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.batches = 0
        with (FOLDER / "loads").open("a") as loads:
            print(self.model.threads, file=loads)

    def __call__(self, batch):
        self.batches += 1
        if self.batches == 3 and not (FOLDER / "killed").exists():
            (FOLDER / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(batch)


with example["ray_instance"](None, cpus=3):
    import ray

    arguments = [str(FOLDER / "model.glow"), str(FOLDER / "tokenizer.json"), "text"]
    example["embed"](str(FOLDER / "in.parquet"), str(FOLDER / "out"), Mortal, arguments, 1, 3)

    lists = ray.data.read_parquet(str(FOLDER / "lists.parquet"))
    model = glowpy.load(FOLDER / "product.glow")
    rows = lists.map_batches(
        Predictor, fn_constructor_args=[model], compute=ray.data.ActorPoolStrategy(size=1)
    ).take_all()
    np.save(FOLDER / "y.npy", [row["y"] for row in rows])

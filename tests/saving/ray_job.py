"""What test_ray.py runs on Ray, in a process of its own: python -m tests.saving.ray_job FOLDER"""

import os
import runpy
import signal
import sys
from pathlib import Path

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
    arguments = [str(FOLDER / "model.glow"), str(FOLDER / "tokenizer.json"), "text"]
    example["embed"](str(FOLDER / "in.parquet"), str(FOLDER / "out"), Mortal, arguments, 1, 3)

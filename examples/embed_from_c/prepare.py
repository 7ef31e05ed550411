"""Download all-MiniLM-L6-v2, and write its bundle and its vocabulary into a folder."""

import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

import glowpy

REPO = "Xenova/all-MiniLM-L6-v2"

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    glowpy.bundle(hf_hub_download(REPO, "onnx/model.onnx"), folder, name="minilm")
    shutil.copyfile(hf_hub_download(REPO, "vocab.txt"), folder / "vocab.txt")

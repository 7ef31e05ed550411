"""wasm32 bundles beside onnxruntime-web in node: python -m benchmarks.web MODELS_DIR [NAME...]

It installs the peer with npm into MODELS_DIR. The two take turns in one process, on one thread, and
the times are the processor's.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import glowpy
from benchmarks.engines import load_feeds

PEER = "onnxruntime-web@1.31.1"
MODELS = ("minilm", "mobilenet_v2")


def main(models: str, *names: str) -> None:
    home = Path(models).absolute() / "web"
    if not (home / "node_modules").exists():
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", home, PEER], check=True)
    script = shutil.copy(Path(__file__).with_name("web_timer.mjs"), home)
    for name in names or MODELS:
        source, folder = home.parent / name, home / name
        glowpy.bundle(source / "model.onnx", folder, target="wasm32")
        feeds = {k: [x.shape, x.ravel().tolist()] for k, x in load_feeds(source).items()}
        (folder / "feeds.json").write_text(json.dumps(feeds))
        subprocess.run(["node", script, source, folder], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

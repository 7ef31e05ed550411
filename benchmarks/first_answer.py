"""The process that `startup` times: python -m benchmarks.first_answer FOLDER ENGINE THREADS"""

import sys
import time
from pathlib import Path

from benchmarks.engines import LOADERS, load_feeds

if __name__ == "__main__":
    folder, engine, threads = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    run = LOADERS[engine](folder / "model.onnx", threads)
    run(load_feeds(folder))
    print(time.time())  # The one clock that Python promises two processes share.

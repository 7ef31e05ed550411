"""LightGBM models of 100 trees, through `InferenceSession.run`: python -m benchmarks.trees

Each engine has its own process, and they take turns. A time is the best turn's median call: in
processor time on one thread, and by the wall clock on two.
"""

import importlib
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np

ENGINES = ("glowpy.ort", "onnxruntime")
ROWS, FEATURES = 10_000, 30
TURNS, TURN_SECONDS = 7, 0.2


def exported() -> tuple[dict[str, bytes], np.ndarray]:
    """With the defaults of LightGBM and of its exporter, so a classifier ends in a ZipMap."""
    from lightgbm import LGBMClassifier, LGBMRegressor
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType
    from sklearn.datasets import make_classification

    x, y = make_classification(ROWS, FEATURES, n_informative=15, random_state=0)
    trained = {
        "classifier": LGBMClassifier(verbose=-1).fit(x, y),
        "classifier of strings": LGBMClassifier(verbose=-1).fit(x, np.where(y, "yes", "no")),
        "regressor": LGBMRegressor(verbose=-1).fit(x, y),
    }
    ports = [("X", FloatTensorType([None, FEATURES]))]
    protos = {name: convert_lightgbm(each, initial_types=ports) for name, each in trained.items()}
    return {name: proto.SerializeToString() for name, proto in protos.items()}, x.astype("float32")


@cache
def session(engine: str, model: bytes, threads: int) -> Any:
    ort = importlib.import_module(engine)
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    return ort.InferenceSession(model, options)


def turn(engine: str, model: bytes, threads: int, x: np.ndarray) -> tuple[float, np.ndarray]:
    """The median time, and the scores. One row is the same in each call, which suits branches."""
    run, feeds = session(engine, model, threads).run, {"X": x}
    scores = run(None, feeds)[-1]
    clock = time.process_time if threads == 1 else time.perf_counter
    times, end = [], clock() + TURN_SECONDS
    while (start := clock()) < end:
        run(None, feeds)
        times.append(clock() - start)
    if isinstance(scores, list):
        scores = np.array([list(row.values()) for row in scores])
    return statistics.median(times), scores


def main() -> None:
    context = get_context("spawn")
    with ProcessPoolExecutor(1, context) as trainer:
        models, x = trainer.submit(exported).result()
    processes = {engine: ProcessPoolExecutor(1, context) for engine in ENGINES}
    for name, threads, rows in product(models, (1, 2), (1, ROWS)):
        best, scores = dict.fromkeys(ENGINES, np.inf), {}
        for _, (engine, process) in product(range(TURNS), processes.items()):
            taken = process.submit(turn, engine, models[name], threads, x[:rows])
            seconds, scores[engine] = taken.result()
            best[engine] = min(best[engine], seconds)
        np.testing.assert_allclose(*scores.values(), rtol=1e-4, atol=1e-5)
        ours, theirs = (1e6 * seconds for seconds in best.values())
        case = f"{name}, threads={threads}, rows={rows:,}"
        print(f"{case}: {ours:,.1f} us, against {theirs:,.1f}: {ours / theirs:.2f}", flush=True)


if __name__ == "__main__":
    main()

"""Bundles beside `model.run`: python -m benchmarks.bundles MODELS_DIR [NAME...]

A C program and this process take turns at the same calls. The last column is the time from the
start of the bundle's example to its end, over that of a Python script on ONNX Runtime.
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from subprocess import PIPE
from tempfile import TemporaryDirectory

import numpy as np

import glowpy
from benchmarks.engines import REFERENCE, Feeds, load_feeds

HERE = Path(__file__).parent
MODELS = ("resnet50", "resnet50_int8", "minilm", "gpt2", "piper")
LENGTHS, STEPS, SECONDS, STARTS = (16, 64, 128), 50, 6, 9
# Long enough for the other engine's workers to stop spinning.
REST_SECONDS = 0.01


def workloads(name: str, model: glowpy.Model, feeds: Feeds) -> dict[str, list[Feeds]]:
    if name == "minilm":
        return {f"{name}, {n} tokens": [{k: x[:, :n] for k, x in feeds.items()}] for n in LENGTHS}
    if name != "gpt2":
        return {name: [feeds]}
    calls = [{key: feeds[key] for key in model.inputs}]
    while len(calls) < STEPS:
        _, mask, position, *_ = calls[-1].values()
        logits, *past = model.run(calls[-1]).values()
        grown = logits.argmax(-1), np.pad(mask, ((0, 0), (0, 1)), "edge"), position + 1, *past
        calls.append(dict(zip(model.inputs, grown, strict=True)))
    return {f"{name}, {STEPS} steps": calls}


def write_call(folder: Path, model: glowpy.Model, feeds: Feeds) -> Path:
    (folder / "out").mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(model.inputs):
        np.save(folder / f"{number}.npy", np.ascontiguousarray(feeds[name]))
    return folder


def compare(model: glowpy.Model, calls: list[Feeds], folder: Path) -> str:
    calls = [{name: np.ascontiguousarray(x) for name, x in feeds.items()} for feeds in calls]
    folders = [write_call(folder / str(n), model, feeds) for n, feeds in enumerate(calls)]
    command = [folder / "timer", folder / "net.weights", str(model.threads), *folders]

    def in_c() -> float:
        print(file=timer.stdin, flush=True)
        return float(timer.stdout.readline())

    def in_python() -> float:
        start = time.perf_counter()
        for feeds in calls:
            model.run(feeds)
        return time.perf_counter() - start

    def turn(engine) -> float:
        time.sleep(REST_SECONDS)
        return min(engine() for _ in range(3))

    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as timer:
        turns, end = [], time.time() + SECONDS
        while time.time() < end or len(turns) < 5:
            turns.append((turn(in_c), turn(in_python)))
    is_same = all(
        np.load(each / f"out/{number}.npy").tobytes() == result.tobytes()
        for each, feeds in zip(folders, calls, strict=True)
        for number, result in enumerate(model.run(feeds).values())
    )
    ratio, seconds = median(c / python for c, python in turns), median(c for c, _ in turns)
    bits = "the same bits" if is_same else "OTHER BITS"
    return f"{1e3 * seconds:.2f} ms, {ratio:.2f} of model.run, {bits}"


def start_times(source: Path, folder: Path, call: Path) -> str:
    def seconds(*command: object) -> float:
        start = time.time()
        said = subprocess.run(list(map(str, command)), stdout=PIPE, check=True).stdout
        return float(said or time.time()) - start

    example = folder / "run", folder / "net.weights", call, call / "out", 2
    script = sys.executable, "-m", "benchmarks.first_answer", source, REFERENCE, 2
    rounds = [(seconds(*example), seconds(*script)) for _ in range(STARTS)]
    ours, peers = map(median, zip(*rounds, strict=True))
    return f"first answer {ours:.3f} s, {ours / peers:.2f} of ONNX Runtime's"


def report(source: Path, folder: Path) -> None:
    feeds = load_feeds(source)
    glowpy.bundle(source / "model.onnx", folder, inputs=feeds)
    for program, code in (("run", "main.c"), ("timer", HERE.absolute() / "bundle_timer.c")):
        command = ["cc", "-O2", "-I.", code, "net.o", "-lm", "-pthread", "-o", program]
        subprocess.run(command, cwd=folder, check=True)
    for threads in (1, 2):
        model = glowpy.compile(source / "model.onnx", threads=threads)
        for label, calls in workloads(source.name, model, feeds).items():
            print(f"{label}, threads={threads}: {compare(model, calls, folder)}", flush=True)
    started = start_times(source, folder, write_call(folder / "first", model, feeds))
    print(f"{source.name}: {(folder / 'net.o').stat().st_size / 1e3:.0f} kB of code, {started}")


def main(models: str, *names: str) -> None:
    for name in names or MODELS:
        with TemporaryDirectory() as folder:
            report(Path(models).absolute() / name, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])

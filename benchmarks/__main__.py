"""The command: build the models, check the answers, print the times."""

import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from benchmarks import ROOT
from benchmarks.accuracy import tolerance
from benchmarks.build import BUILDERS, GROUPS
from benchmarks.chart import draw_chart
from benchmarks.engines import BACKENDS, LOADERS, REFERENCE
from benchmarks.failure import Failure
from benchmarks.latency import Comparison, Latency, compare
from benchmarks.machine import describe_machine
from benchmarks.startup import Startup, measure_startup
from benchmarks.tables import latency_table, startup_table, summaries
from benchmarks.worker import Worker

DEFAULT_MODELS = ("resnet50", "minilm", "tiny_mlp")

Outcome = tuple[str, str, Latency | Startup | Failure]  # Model, engine, result.

# A fixed width keeps a table's cells whole in a narrow terminal or a log.
out = Console(markup=False, highlight=False, width=100)
progress = Console(stderr=True)


def main(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"Any of {', '.join(BUILDERS)}, or the groups {', '.join(GROUPS)}.",
            show_default=" ".join(DEFAULT_MODELS),
        ),
    ] = None,
    engines: Annotated[
        str, typer.Option(help=f"Comma-separated, from {', '.join(LOADERS)}.")
    ] = "glowpy,onnxruntime,openvino",
    threads: Annotated[str, typer.Option(help="Comma-separated thread counts.")] = "1,2",
    rounds: Annotated[int, typer.Option(min=1, help="Timed turns for each engine.")] = 5,
    startup: Annotated[
        bool, typer.Option("--startup", help="Also measure glowpy's start-up time.")
    ] = False,
    chart: Annotated[Path | None, typer.Option(help="Draw the ratios in this image file.")] = None,
    models_dir: Annotated[
        Path, typer.Option(help="Where models are kept.", show_default="benchmarks/models")
    ] = ROOT / "benchmarks" / "models",
) -> None:
    """Compare glowpy with ONNX Runtime and OpenVINO.

    Exits with status 1 if glowpy crashes, or gives a wrong answer on a float model.
    """
    listed = [name for word in models or DEFAULT_MODELS for name in GROUPS.get(word, [word])]
    names = _choose(listed, BUILDERS, "model")
    chosen = _choose(engines.split(","), LOADERS, "engine")
    counts = _thread_counts(threads)
    folders = _build_missing(models_dir.resolve(), names)

    out.print(machine := describe_machine([*chosen, REFERENCE]))
    rows = [row for folder in folders for row in _comparisons(folder, chosen, counts, rounds)]
    outcomes = _report_latency(rows)
    if chart and any(row.lead for row in rows):
        draw_chart(rows, machine, chart)
    if startup:
        outcomes += _report_startup(folders, chosen, max(counts))
    if not _report_problems(outcomes):
        raise typer.Exit(1)


def _choose(names: Sequence[str], known: Collection[str], kind: str) -> list[str]:
    if unknown := [name for name in names if name not in known]:
        raise typer.BadParameter(f"unknown {kind} {unknown[0]!r}; choose from {', '.join(known)}")
    return list(dict.fromkeys(names))


def _thread_counts(text: str) -> list[int]:
    parts = text.split(",")
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise typer.BadParameter(f"--threads takes positive counts such as 1,2, not {text!r}")
    return [int(part) for part in parts]


def _build_missing(models_dir: Path, names: Sequence[str]) -> list[Path]:
    if missing := [name for name in names if not (models_dir / name).exists()]:
        # In another process, so that PyTorch's threads and memory are gone before the timing.
        command = [sys.executable, "-m", "benchmarks.build", str(models_dir), *missing]
        if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
            sys.exit(f"could not build {', '.join(missing)}")
    return [models_dir / name for name in names]


def _comparisons(
    folder: Path, engines: Sequence[str], counts: Sequence[int], rounds: int
) -> Iterator[Comparison]:
    with Worker(REFERENCE, folder, threads=1) as reference:
        if reference.failure:
            sys.exit(f"{REFERENCE} cannot run {folder}: {reference.failure.reason}")
    for count in counts:
        # A line rather than a spinner, whose thread would take time from the engines.
        progress.print(f"timing {folder.name}, threads={count}", style="dim", highlight=False)
        yield compare(folder, engines, count, rounds, reference.outputs)


def _report_latency(rows: Sequence[Comparison]) -> list[Outcome]:
    out.print(latency_table(rows))
    out.print("error: the worst output's relative L2 distance from ONNX Runtime (ORT).")
    out.print("The last two columns divide glowpy's time by a peer's: below 1, glowpy is faster.")
    for line in summaries(rows):
        out.print(line)
    return [(row.model, engine, result) for row in rows for engine, result in row.results.items()]


def _report_startup(folders: Sequence[Path], engines: Sequence[str], threads: int) -> list[Outcome]:
    startups = {
        (folder.name, engine): measure_startup(folder, engine, threads)
        for folder in folders
        for engine in engines
        if engine in BACKENDS
    }
    out.print(startup_table(startups))
    out.print(
        "cold, warm: process start to first answer, with an empty and a full cache "
        f"(threads={threads})."
    )
    return [(model, engine, result) for (model, engine), result in startups.items()]


def _report_problems(outcomes: Sequence[Outcome]) -> bool:
    """Print each refusal, crash and wrong answer once, and return whether glowpy passed."""
    fatal: dict[str, bool] = {}
    for model, engine, result in outcomes:
        ours = engine in BACKENDS
        if isinstance(result, Failure):
            message = f"{model}: {engine} {result.kind}: {result.reason}"
            fatal[message] = ours and result.kind == "failed"
        elif ours and isinstance(result, Latency) and result.error > tolerance(model):
            limit = f"the limit is {tolerance(model):.0e}"
            fatal[f"{model}: {engine} is off by {result.error:.1e}; {limit}"] = True
    for message, is_fatal in fatal.items():
        out.print(message, style="red" if is_fatal else "yellow")
    return not any(fatal.values())


if __name__ == "__main__":
    typer.run(main)

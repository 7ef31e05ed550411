"""`glowpy run`."""

from pathlib import Path
from typing import Annotated

import typer

from glowpy.cli.options import Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show

Outputs = Annotated[
    Path | None,
    typer.Option("--outputs", "-o", metavar="FILE", help="An .npz file, or .npy for one output."),
]


def run(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    outputs: Outputs = None,
    json: Json = False,
) -> None:
    """Run a model once, and summarise its outputs."""
    from glowpy.cli.outputs import flattened, in_full, summary, write_outputs
    from glowpy.cli.request import Request
    from glowpy.subject import run_afresh

    request = Request(model, compiling, feeding)
    request.check_destination(outputs)
    feeds = request.feeds
    results = flattened(run_afresh(request.subject.load(), feeds))
    if outputs is not None:
        write_outputs(outputs, results)
    if json:
        show({name: in_full(array) for name, array in results.items()}, as_json=True)
    else:
        for name, array in results.items():
            typer.echo(f"{name}: {summary(array)}")

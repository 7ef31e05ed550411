"""`glowpy run`."""

from pathlib import Path
from typing import Annotated

import typer

from glowpy.cli.options import Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show

Outputs = Annotated[
    Path | None,
    typer.Option("--outputs", "-o", metavar="FILE", help="The .npz file to write the outputs to."),
]


def run(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    outputs: Outputs = None,
    json: Json = False,
) -> None:
    """Run a model once, and summarise its outputs."""
    from glowpy.cli import tensors
    from glowpy.cli.request import Request
    from glowpy.tools.archives import write_npz

    request = Request(model, compiling, feeding)
    request.check_destination(outputs)
    feeds = request.feeds
    results = tensors.flattened(request.subject.compile().run(feeds))
    if outputs is not None:
        write_npz(outputs, results)
    if json:
        show({name: tensors.in_full(array) for name, array in results.items()}, as_json=True)
    else:
        for name, array in results.items():
            typer.echo(f"{name}: {tensors.summary(array)}")

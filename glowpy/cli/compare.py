"""`glowpy compare`."""

from pathlib import Path
from typing import Annotated

import typer

import glowpy
from glowpy.cli.options import Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show

Against = Annotated[str, typer.Option(metavar="NAME", help="interpreter, onnxruntime or litert.")]
Tolerance = Annotated[
    float, typer.Option(metavar="X", help="Relative to each element plus its tensor's RMS.")
]
Reproducer = Annotated[
    Path | None,
    typer.Option(
        "--reproducer",
        "-o",
        metavar="FILE",
        help="Write the node at fault as a small model, with its inputs beside it.",
    ),
]


def compare(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    against: Against = "interpreter",
    tolerance: Tolerance = 1e-4,
    reproducer: Reproducer = None,
    json: Json = False,
) -> None:
    """Find the first node that goes wrong.

    The status is 1 if the answers do not agree.
    """
    from glowpy.cli.request import Request
    from glowpy.tools.comparing.reproducer import inputs_beside

    request = Request(model, compiling, feeding)
    if reproducer is not None:
        request.check_destination(reproducer)
        request.check_destination(inputs_beside(reproducer))
    found = glowpy.tools.compare(
        request.subject, request.feeds, against=against, tolerance=tolerance, reproducer=reproducer
    )
    show(found, json)
    if reproducer is not None:
        is_written = found.first_divergence or found.first_drift
        written = f"Wrote {reproducer} and {inputs_beside(reproducer)}."
        typer.echo(written if is_written else "No node is at fault, so none was written.", err=True)
    if not found.agrees:
        raise typer.Exit(1)

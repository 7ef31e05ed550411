"""`glowpy report`."""

from pathlib import Path
from typing import Annotated

import typer

import glowpy
from glowpy.cli.options import Calls, Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show

Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")]


def report(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    output: Output = Path("report.html"),
    calls: Calls = 10,
    json: Json = False,
) -> None:
    """Draw the memory plan and the profile as a web page."""
    from glowpy.cli.request import Request

    request = Request(model, compiling, feeding)
    request.check_destination(output)
    found = glowpy.tools.report(request.subject, request.feeds, calls=calls)
    found.write(output)
    typer.echo(f"Wrote {output}.", err=True)
    if json:
        show(found, as_json=True)

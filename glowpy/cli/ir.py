"""`glowpy ir`."""

import sys
from typing import Annotated

import typer

import glowpy
from glowpy.cli.options import Compiling, Feeding, ModelPath

Constants = Annotated[bool, typer.Option("--constants", help="Write out even large constants.")]


def ir(
    model: ModelPath, compiling: Compiling, feeding: Feeding, constants: Constants = False
) -> None:
    """Print a model's IR, as the back end runs it. With --inputs, run it first."""
    from glowpy.cli.request import Request

    request = Request(model, compiling, feeding)
    compiled = glowpy.compile(request.source, **request.options)
    if request.given_feeds is not None:
        compiled.run(request.given_feeds)
    # A terminal is for reading. A file keeps its constants if they are small, so that it can run.
    written = True if constants else False if sys.stdout.isatty() else None
    for function in compiled.functions or [compiled.ir]:
        typer.echo(function.dump(written), nl=False)
    if request.given_feeds is None and None in compiled.outputs.values():
        typer.echo("The later stages depend on data: pass --inputs to see them too.", err=True)

"""`glowpy ir`."""

import sys
from typing import Annotated

import typer

import glowpy
from glowpy.cli.options import Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show

Stage = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="graph, optimised, ir, lowered (the default), loops or assembly."
    ),
]
After = Annotated[str | None, typer.Option(metavar="PASS", help="Show it after this pass.")]
Passes = Annotated[bool, typer.Option("--passes", help="List the passes instead.")]
Constants = Annotated[bool, typer.Option("--constants", help="Write out even large constants.")]


def ir(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    stage: Stage = None,
    after: After = None,
    passes: Passes = False,
    constants: Constants = False,
    json: Json = False,
) -> None:
    """Print a model at any stage, from graph to assembly.

    With --inputs it is run first, which compiles the parts that depend on data.
    """
    from glowpy.cli.request import Request

    request = Request(model, compiling, feeding)
    # A terminal is for reading. A file keeps its constants if they are small, so that it can run.
    written = True if constants else False if sys.stdout.isatty() else None
    found = glowpy.tools.ir(
        request.subject, request.given_feeds, stage=stage, after=after, constants=written
    )
    show("\n".join(found.passes) if passes and not json else found, json)
    if not found.is_complete:
        typer.echo("The later stages depend on data: pass --inputs to see them too.", err=True)

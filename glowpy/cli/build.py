"""`glowpy build`."""

from pathlib import Path
from typing import Annotated

import typer

from glowpy.cli.options import Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Default: MODEL's name, ending in .glow."),
]


def build(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    output: Output = None,
    json: Json = False,
) -> None:
    """Compile a model, and save it as one file.

    With --inputs it is run first, as a check and to fill the cache.
    """
    from glowpy.cli.request import Request
    from glowpy.subject import run_afresh

    request = Request(model, compiling, feeding)
    output = output or Path(f"{model.stem}.glow")
    request.check_model_destination(output)
    if request.given_feeds is not None:
        run_afresh(request.subject.load(), request.given_feeds)  # A copy: a call changes state.
    request.subject.load().save(output)
    typer.echo(f"Wrote {output}.", err=True)
    if json:
        show({"path": str(output), "bytes": output.stat().st_size}, as_json=True)

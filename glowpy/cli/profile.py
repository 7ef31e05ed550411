"""`glowpy profile`."""

from pathlib import Path
from typing import Annotated

import typer

import glowpy
from glowpy.cli.options import Calls, Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show

Rows = Annotated[int, typer.Option(metavar="N", min=0, help="Rows in each table. 0 shows all.")]
Trace = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a Chrome trace, with a track per thread.")
]


def profile(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    calls: Calls = 10,
    rows: Rows = 15,
    trace: Trace = None,
    json: Json = False,
) -> None:
    """Time each instruction and each ONNX node."""
    from glowpy.cli.request import Request

    request = Request(model, compiling, feeding)
    request.check_destination(trace)
    found = glowpy.tools.profile(request.subject, request.feeds, calls=calls)
    if trace is not None:
        found.write_trace(trace)
    show(found if json else found.text(rows=rows), json)

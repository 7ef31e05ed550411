"""`glowpy bench`."""

from typing import Annotated

import typer

import glowpy
from glowpy.cli.options import Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show

Seconds = Annotated[float, typer.Option(metavar="S", help="How long to time each engine.")]
Peers = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES", help="onnxruntime,openvino or none. Default: all that are installed."
    ),
]


def bench(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    seconds: Seconds = 3.0,
    peers: Peers = None,
    json: Json = False,
) -> None:
    """Measure latency, beside the other engines."""
    from glowpy.cli.request import Request

    request = Request(model, compiling, feeding)
    names = None if peers is None else [] if peers == "none" else peers.replace(",", " ").split()
    show(glowpy.tools.bench(request.subject, request.feeds, seconds=seconds, peers=names), json)

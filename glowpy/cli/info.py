"""`glowpy info`."""

import typer

import glowpy
from glowpy.cli.options import Compiling, Feeding, Json, ModelPath
from glowpy.cli.printing import show


def info(model: ModelPath, compiling: Compiling, feeding: Feeding, json: Json = False) -> None:
    """Describe a model, and list what is unsupported.

    The status is 1 if anything is.
    """
    from glowpy.cli.request import Request

    request = Request(model, compiling, feeding)
    found = glowpy.tools.info(request.subject, request.given_feeds)
    show(found, json)
    if found.unsupported:
        raise typer.Exit(1)

"""`glowpy bundle`."""

from pathlib import Path
from typing import Annotated

import typer

from glowpy.cli.options import Compiling, Feeding, Json, ModelPath, Samples
from glowpy.cli.printing import show


def bundle(
    model: ModelPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to put the files.")
    ],
    compiling: Compiling,
    feeding: Feeding,
    samples: Samples = None,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The prefix of every file and symbol.")
    ] = "net",
    target: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="host, x86-64, x86-64-v2, -v3 or -v4, aarch64, aarch64-dotprod, riscv64, "
            "cortex-m4, cortex-m7 or wasm32.",
        ),
    ] = "host",
    embed_weights: Annotated[
        bool | None,
        typer.Option(help="Put the weights into the object file. It is the default on a Cortex-M."),
    ] = None,
    json: Json = False,
) -> None:
    """Compile a model to one object file and a header, or for the web, to run without Python.

    Stages that depend on data are compiled for what the samples reach.
    """
    import glowpy
    from glowpy.cli.request import Request
    from glowpy.support.formatting import amount

    request = Request(model, compiling, feeding)
    given = [] if request.given_feeds is None else [request.given_feeds]
    files = glowpy.bundle(
        request.subject.opened,
        output,
        name=name,
        target=target,
        inputs=[*given, *map(request.sample, samples or ())],
        embed_weights=embed_weights,
        **request.subject.options,
    )
    for file in files:
        typer.echo(f"Wrote {file} ({amount(file.stat().st_size, 'B')}).", err=True)
    if json:
        show({"files": list(map(str, files))}, as_json=True)

"""`glowpy precompile`."""

from contextlib import suppress

import typer

from glowpy.cli.options import Compiling, Feeding, Json, ModelPath, Samples
from glowpy.cli.printing import show
from glowpy.errors import GlowError


def precompile(
    model: ModelPath,
    compiling: Compiling,
    feeding: Feeding,
    samples: Samples = None,
    json: Json = False,
) -> None:
    """Fill the cache for a model, so that a later process starts without compiling.

    The model is run on each sample, which compiles the stages that depend on data. The program
    must then open it with the same options.
    """
    from glowpy.cli.request import Request
    from glowpy.model import is_stored, is_wholly_compiled
    from glowpy.subject import run_afresh
    from glowpy.support.environment import cache_folder

    request, folder = Request(model, compiling, feeding), cache_folder()
    with suppress(OSError):  # Unlike a private cache, this one is often read by another user.
        folder.mkdir(parents=True, exist_ok=True)
    compiled = request.subject.load()
    if request.given_feeds is not None:
        run_afresh(compiled, request.given_feeds)
    for sample in samples or ():
        run_afresh(compiled, request.sample(sample))
    if not is_stored(compiled):
        hint = (
            "the folder must be writable and have room, within GLOWPY_PLAN_CACHE_MB; a model that "
            "calls Python, another's back end and GLOWPY_CHECKED=1 are never cached"
        )
        raise GlowError("the model's plans could not be stored", folder, hint)
    if not is_wholly_compiled(compiled):
        typer.echo("Some stages depend on data that no sample gave, and are not cached.", err=True)
    typer.echo(f"Stored the plans in {folder}.", err=True)
    if json:
        show({"folder": str(folder)}, as_json=True)

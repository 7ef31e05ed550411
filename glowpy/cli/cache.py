"""`glowpy cache`."""

from typing import Annotated, Literal

import typer

from glowpy.cli.options import Json
from glowpy.cli.printing import show

Action = Annotated[
    Literal["show", "clear"], typer.Argument(help="clear deletes the kernels, and nothing else.")
]


def cache(action: Action = "show", json: Json = False) -> None:
    """Show or clear the cache of compiled kernels."""
    from glowpy.codegen.cache_folder import cache_folder, clear_cache, entry_sizes
    from glowpy.support.formatting import amount

    if action == "clear":
        typer.echo(f"Deleted {clear_cache():,} kernels.", err=True)
    folder, sizes = str(cache_folder()), entry_sizes().values()
    facts = {"folder": folder, "kernels": len(sizes), "bytes": sum(sizes)}
    show(facts if json else f"{folder}: {len(sizes):,} kernels, {amount(sum(sizes), 'B')}", json)

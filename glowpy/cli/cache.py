"""`glowpy cache`."""

from typing import Annotated, Literal

import typer

from glowpy.cli.options import Json
from glowpy.cli.printing import show

Action = Annotated[
    Literal["show", "clear"],
    typer.Argument(help="clear deletes the kernels and the plans, and nothing else."),
]


def cache(action: Action = "show", json: Json = False) -> None:
    """Show or clear the cache of compiled kernels and plans."""
    from glowpy.codegen.cache_folder import KERNELS, PLANS
    from glowpy.support.environment import cache_folder
    from glowpy.support.formatting import amount

    def usage() -> dict[str, int]:
        kernels, plans = KERNELS.sizes(), PLANS.sizes()
        return {
            "kernels": len(kernels),
            "bytes": sum(kernels.values()),
            "budget": KERNELS.budget(),
            "plans": sum(path.suffix == ".plan" for path in plans),
            "plan_bytes": sum(plans.values()),
            "plan_budget": PLANS.budget(),
        }

    if action == "clear":
        before = usage()
        KERNELS.clear()
        PLANS.clear()
        deleted = f"{before['kernels']:,} kernels and {before['plans']:,} plans"
        typer.echo(f"Deleted {deleted}.", err=True)
    folder, now = str(cache_folder()), usage()
    taken = {name: amount(count, "B") for name, count in now.items()}
    text = (
        f"{folder}: {now['kernels']:,} kernels, {taken['bytes']} of {taken['budget']}; "
        f"{now['plans']:,} plans, {taken['plan_bytes']} of {taken['plan_budget']}"
    )
    show({"folder": folder, **now} if json else text, json)

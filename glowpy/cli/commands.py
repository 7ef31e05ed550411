"""The table of subcommands, each of which has a file of its own.

Data goes to standard output, and remarks to standard error. A command imports the compiler only
when it runs, so that `--help` answers at once.
"""

from typing import Annotated

import typer

import glowpy
from glowpy.cli.bench import bench
from glowpy.cli.build import build
from glowpy.cli.bundle import bundle
from glowpy.cli.cache import cache
from glowpy.cli.compare import compare
from glowpy.cli.info import info
from glowpy.cli.ir import ir
from glowpy.cli.option_groups import spread
from glowpy.cli.precompile import precompile
from glowpy.cli.profile import profile
from glowpy.cli.quantize import quantize
from glowpy.cli.report import report
from glowpy.cli.run import run

COMMANDS = (
    run,
    info,
    ir,
    profile,
    compare,
    bench,
    report,
    build,
    bundle,
    quantize,
    precompile,
    cache,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Importing rich would double the time that `--help` takes.
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"glowpy {glowpy.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Compile and run neural networks on the CPU."""


for command in COMMANDS:
    app.command()(spread(command))

"""The `instrgen` command."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from glowpy.cli.running import run_app
from glowpy.errors import GlowError
from glowpy.support.files import read_text, replacing
from instrgen.generate import extension_module, load_extension, project_files

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def generate(
    spec: Annotated[Path | None, typer.Argument(help="Your spec. Default: glowpy's own.")] = None,
    out: Annotated[Path | None, typer.Option(help="The module to write for your spec.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only fail if a file is stale.")] = False,
) -> None:
    """Expand YAML instruction specs into Python."""
    if spec is None:
        if out is not None:
            raise GlowError("--out needs a spec", hint="instrgen my_ops.yaml --out my_ops.py")
        if (clone := _clone_at_hand()) and clone != Path(__file__).resolve().parents[1]:
            raise typer.Exit(_run_generator_of(clone, check))
        files = project_files()
    else:
        text = extension_module(load_extension(spec))
        if out is None:
            raise GlowError("say where the module goes", hint=f"add --out {spec.stem}.py")
        if out.resolve() == spec.resolve():
            raise GlowError("the module would overwrite its own spec", out)
        files = {out: text}
    stale = [path for path, text in files.items() if not path.exists() or read_text(path) != text]
    if check and stale:
        listed = ", ".join(map(str, stale))
        raise GlowError(f"stale generated files: {listed}", hint="run instrgen without --check")
    for path in stale:
        with replacing(path) as file:
            file.write(files[path].encode())
        typer.echo(f"wrote {path}", err=True)


def _clone_at_hand() -> Path | None:
    """The root of glowpy's source, if the working directory lies in it."""
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((each for each in folders if (each / "instrgen/specs/enums.yaml").is_file()), None)


def _run_generator_of(clone: Path, check: bool) -> int:
    """Run the clone's own generator, since an installed one knows only its own files."""
    variables = os.environ | {"PYTHONPATH": f"{clone}{os.pathsep}{clone / 'backends'}"}
    command = [sys.executable, "-m", "instrgen", *["--check"] * check]
    return subprocess.run(command, cwd=clone, env=variables).returncode


def main() -> None:
    run_app(app)

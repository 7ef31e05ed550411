"""Gives the option `last_token` to the stages that compute its output."""

from __future__ import annotations

from functools import partial

from glowpy.compiler.carrying import last_makers
from glowpy.compiler.guards import ShapeEnv
from glowpy.compiler.source import Build, Staged
from glowpy.errors import GlowError, located
from glowpy.graph.graph import Graph
from glowpy.graph.passes.last_token import keep_last_token
from glowpy.runtime.feeds import check_known


def with_last_token(staged: Staged, output: str | None) -> Staged:
    if output is None:
        return staged
    program, builders = staged.program, list(staged.builders)
    with located("last_token"):
        check_known(program.outputs, [output], "output")
        if not (makers := last_makers(program, {output: output})):
            raise GlowError(f"{output!r} comes out of a loop, is used again, or is not computed")
    for number, name, _ in makers:
        builders[number] = partial(_build, builders[number], name)
    declared = {name: type for name, type in program.declared.items() if name != output}
    return Staged(program._replace(declared=declared), builders)


def _build(build: Build, output: str, env: ShapeEnv) -> Graph:
    if not isinstance(graph := build(env), Graph):
        raise GlowError("last_token= applies to graphs and imported models, and not to IR")
    keep_last_token(graph, output)
    return graph

"""A model's memory plan, profile and IR, as one web page that needs no network."""

from __future__ import annotations

import html
import os
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from typing import Any

import jinja2

from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Value
from glowpy.runtime.tracing import Trace
from glowpy.subject import AnyModel, Feeds, open_subject
from glowpy.support.arguments import as_path
from glowpy.support.files import replacing
from glowpy.tools.profiling.results import Profile
from glowpy.tools.profiling.steps import function_of
from glowpy.tools.profiling.timing import profile

_PARTS = ("page.html", "page.css", "page.js")


@dataclass(frozen=True)
class Block:
    """Bytes of the arena, the buffers that use them in turn, and the instructions they span."""

    buffers: list[str]
    writers: list[int]
    offset: int
    size: int
    first: int
    last: int


@dataclass(frozen=True)
class StagePlan:
    instructions: list[str]
    work: list[int]
    """The positions of those that do more than name memory."""
    blocks: list[Block]
    size: int
    lower_bound: int


@dataclass(frozen=True)
class Report:
    name: str
    profile: Profile
    stages: list[StagePlan]
    operators: dict[str, str]
    """The operator of each node, by its name."""

    def html(self) -> str:
        own = files(__package__)
        page, style, script = ((own / name).read_text("utf-8") for name in _PARTS)
        data = asdict(replace(self, profile=replace(self.profile, traces=())))
        template = jinja2.Template(page, autoescape=True)
        return str(template.render(name=self.name, data=data, style=style, script=script))

    def write(self, path: str | os.PathLike[str]) -> None:
        with replacing(as_path(path)) as file:
            file.write(self.html().encode(errors="replace"))

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html())}"></iframe>'


def report(
    model: AnyModel, feeds: Feeds | None = None, *, calls: int = 10, **options: Any
) -> Report:
    """Profile a model as `profile` does. The result's `write` gives the page."""
    subject = open_subject(model, options)
    measured = profile(subject, feeds, calls=calls)
    latest = {function_of(trace): trace for trace in measured.traces}
    return Report(subject.name, measured, list(map(_stage, latest.values())), subject.operators)


def _stage(trace: Trace) -> StagePlan:
    function, memory = function_of(trace), trace.memory
    work = [position for position, op in enumerate(function) if not is_bookkeeping(op)]
    regions, writers = Regions(function.instructions), defaultdict[Value, set[int]](set)
    for position in work:
        for value in function.instructions[position].writes:
            writers[regions[value].buffer].add(position)
    blocks = []
    for p in memory.placements:
        buffers = [f"{buffer}: {buffer.type}" for buffer in p.buffers]
        positions = sorted(position for buffer in p.buffers for position in writers[buffer])
        blocks.append(Block(buffers, positions, p.offset, p.size, p.first, p.last))
    return StagePlan(list(map(str, function)), work, blocks, memory.size, memory.lower_bound)

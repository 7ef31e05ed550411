"""The results as tables, in a form that pastes into Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from statistics import geometric_mean

from rich import box
from rich.table import Column, Table

from benchmarks.engines import REFERENCE
from benchmarks.failure import Failure
from benchmarks.latency import Comparison, Latency
from benchmarks.startup import Startup


def latency_table(comparisons: Sequence[Comparison]) -> Table:
    table = _table("threads", "median ms", "error", "/ ORT", "/ best peer")
    for comparison in comparisons:
        for engine, result in comparison.results.items():
            cells = _latency_cells(result, comparison.peers_of(engine))
            table.add_row(comparison.model, engine, str(comparison.threads), *cells)
    return table


def summaries(comparisons: Sequence[Comparison]) -> Iterator[str]:
    for threads in dict.fromkeys(each.threads for each in comparisons):
        leads = {c.model: c.lead for c in comparisons if c.threads == threads and c.lead}
        if leads:
            worst = max(leads, key=leads.get)
            yield (
                f"threads={threads}: over the best peer, the geometric mean is "
                f"{geometric_mean(leads.values()):.2f}, and the worst {leads[worst]:.2f} ({worst})"
            )


def startup_table(startups: Mapping[tuple[str, str], Startup | Failure]) -> Table:
    table = _table("cold s", "warm s", "ONNX Runtime s")
    for (model, engine), result in startups.items():
        if isinstance(result, Failure):
            table.add_row(model, engine, result.kind)
        else:
            table.add_row(model, engine, *(f"{seconds:.2f}" for seconds in astuple(result)))
    return table


def _table(*figures: str) -> Table:
    columns = (Column(header, justify="right") for header in figures)
    return Table("model", "engine", *columns, box=box.MARKDOWN)


def _latency_cells(result: Latency | Failure, peers: Mapping[str, float]) -> list[str]:
    if isinstance(result, Failure):
        return [result.kind]
    milliseconds = result.seconds * 1e3
    baselines = peers.get(REFERENCE), min(peers.values(), default=None)
    return [
        f"{milliseconds:.{4 if milliseconds < 1 else 2}f}",
        f"{result.error:.1e}" if result.error else "0",
        *(f"{result.seconds / seconds:.2f}" if seconds else "" for seconds in baselines),
    ]

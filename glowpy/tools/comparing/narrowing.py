"""Finds the few nodes that go wrong together, though each is right alone."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import cache

from glowpy.tools.comparing.network import Node
from glowpy.tools.comparing.trials import Trial, Trials, outputs_of

# Whatever magnifies a difference lies shortly before the place where it first shows.
_MOST_CUTS = 8


def narrow(
    trials: Trials, nodes: Sequence[Node], read_later: Collection[str]
) -> tuple[int, Trial] | None:
    """The shortest of the earliest runs of `nodes` that diverges, and the position after it.

    A run gives only what is read after it, so that the rest of it is fused as in the whole model.
    """

    @cache
    def up_to(stop: int) -> Trial | None:
        outputs = _live_outputs(nodes[:stop], nodes[stop:], read_later)
        return _if_diverging(trials.run(set(nodes[:stop]), outputs)) if outputs else None

    if not up_to(len(nodes)):
        return None
    stop = bisect_left(range(len(nodes)), True, key=lambda stop: up_to(stop) is not None)
    prefix = up_to(stop)
    assert prefix is not None
    outputs = [name for name, got in prefix.results.items() if trials.judge(name, got).diverges]

    @cache
    def from_(start: int) -> Trial | None:
        return _if_diverging(trials.run(set(nodes[start:stop]), outputs[-1:]))

    last = max(at for at in range(stop) if outputs[-1] in nodes[at].outputs)
    too_late = bisect_left(range(last + 1), True, key=lambda start: from_(start) is None)
    return stop, (too_late and from_(too_late - 1)) or prefix


def is_drift(trials: Trials, shortest: Trial) -> bool:
    """Whether the run still diverges if it is compiled in two parts, the first feeding the second.

    Each part is right by itself. So the second has only magnified the rounding of the first,
    whereas a fault in a fused kernel would have gone with the cut.
    """
    nodes, outputs = shortest.nodes, list(shortest.results)
    for cut in reversed(range(1, len(nodes))[-_MOST_CUTS:]):
        head, tail = nodes[:cut], nodes[cut:]
        if handed_on := _live_outputs(head, tail, ()):
            own = trials.run(set(head), handed_on).results
            if trials.run(set(tail), outputs, own).worst.diverges:
                return True
    return False


def _live_outputs(head: Sequence[Node], tail: Sequence[Node], later: Collection[str]) -> list[str]:
    live = {*later, *(name for node in tail for name in node.dependencies)}
    return [name for node in head for name in outputs_of(node) if name in live]


def _if_diverging(trial: Trial) -> Trial | None:
    return trial if trial.worst.diverges else None

"""Finds the few nodes that go wrong together, though each is right alone."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from glowpy.tools.comparing.network import Node
from glowpy.tools.comparing.trials import Trial, Trials, outputs_of


def narrow(
    trials: Trials, nodes: Sequence[Node], read_later: Collection[str]
) -> tuple[int, Trial] | None:
    """The shortest of the earliest runs of `nodes` that diverges, and the position after it.

    A run gives only what is read after it, so that the rest of it is fused as in the whole model.
    """

    @cache
    def up_to(stop: int) -> Trial | None:
        live = {*read_later, *(name for node in nodes[stop:] for name in node.dependencies)}
        outputs = [name for node in nodes[:stop] for name in outputs_of(node) if name in live]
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


def diverges_apart(trials: Trials, trial: Trial) -> bool:
    """Whether the nodes diverge also if each is compiled alone, and fed by those before it.

    Then they only magnify one another's rounding, and no kernel is to blame.
    """
    own: dict[str, Any] = {}
    for node in trial.nodes:
        own |= trials.run({node}, outputs_of(node), own).results
    return any(trials.judge(name, own[name]).diverges for name in trial.results)


def _if_diverging(trial: Trial) -> Trial | None:
    return trial if trial.worst.diverges else None

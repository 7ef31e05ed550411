"""Writes the nodes at fault as a model of their own."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from glowpy.errors import GlowError
from glowpy.support.files import replacing
from glowpy.support.npz import write_npz
from glowpy.tools.comparing.network import Network
from glowpy.tools.comparing.trials import Trial, Trials


def inputs_beside(reproducer: Path) -> Path:
    return reproducer.with_name(f"{reproducer.stem}.inputs.npz")


def write_reproducer(path: Path, network: Network, trials: Trials, trial: Trial) -> None:
    """The inputs get a file of their own. As constants they would be folded, and hide the fault."""
    excerpt, feeds = trials.excerpt(set(trial.nodes), list(trial.results))
    if not all(isinstance(fed, np.ndarray) for fed in feeds.values()):
        raise GlowError("cannot write the reproducer: one of its inputs is not a tensor", path)
    with replacing(path) as file:
        file.write(network.serialised(excerpt, trials.expected))
        write_npz(inputs_beside(path), feeds)

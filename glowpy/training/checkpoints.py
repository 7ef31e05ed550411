"""Checkpoints: a trainer's memory as a safetensors file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from glowpy.errors import GlowError, combined, located
from glowpy.support.arrays import Array
from glowpy.support.files import check_version, replacing

_VERSION_KEY, _VERSION = "glowpy.checkpoint", "1"


def write_checkpoint(memory: Mapping[str, Array], path: Path) -> None:
    with replacing(path) as file:
        file.write(save(dict(memory), {_VERSION_KEY: _VERSION}))


def read_checkpoint(memory: Mapping[str, Array], path: Path) -> None:
    """Overwrites the arrays, but only once all of the file has been found to fit them."""
    saved = _tensors(path)
    problems = [f"it lacks {name!r}" for name in memory if name not in saved]
    problems += (f"this trainer has no {name!r}" for name in saved if name not in memory)
    problems += (
        f"{name!r} is {_described(array)}, and not {_described(memory[name])}"
        for name, array in saved.items()
        if name in memory and _described(array) != _described(memory[name])
    )
    if problems:
        error = combined(list(map(GlowError, problems)))
        hint = "resume with the same model, the same weights and the same kind of optimiser"
        raise GlowError(error.problem, path, hint)
    for name, array in memory.items():
        np.copyto(array, saved[name])


def _tensors(path: Path) -> dict[str, Array]:
    try:
        with safe_open(path, "numpy") as file:
            version = (file.metadata() or {}).get(_VERSION_KEY)
            if version is None:
                raise GlowError("these tensors are not a checkpoint of a glowpy trainer", path)
            with located(path):
                check_version("checkpoint", version, int(_VERSION))
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise GlowError(f"cannot read the file: {error}", path) from error
    # The last two come of an element type that numpy lacks.
    except (SafetensorError, TypeError, AttributeError) as error:
        raise GlowError(f"this is not a checkpoint, or it is damaged: {error}", path) from error


def _described(array: Array) -> str:
    return f"{array.dtype} of shape {array.shape}"

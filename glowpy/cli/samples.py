"""Cuts arrays of many samples into the batches that a model takes."""

from __future__ import annotations

from collections.abc import Mapping

from glowpy.errors import GlowError
from glowpy.runtime.feeds import check_known
from glowpy.support.arrays import Array
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType


def in_batches(
    samples: Mapping[str, Array], inputs: Mapping[str, PortType | None], batch_size: int
) -> list[dict[str, Array]]:
    """A scalar goes into every batch. Other arrays, such as labels, may lie beside the inputs."""
    if samples.keys() >= inputs.keys():
        samples = {name: samples[name] for name in inputs}
    check_known(inputs, samples)
    parts = {n: _parts(array, inputs[n], batch_size) for n, array in samples.items() if array.ndim}
    if len({len(each) for each in parts.values()}) > 1:
        listed = ", ".join(f"{name!r} {samples[name].shape}" for name in parts)
        hint = "give each the same number of samples, or an extra first axis that lists the batches"
        raise GlowError(f"these do not make the same number of batches: {listed}", hint=hint)
    batches = zip(*parts.values(), strict=True)
    return [{**samples, **dict(zip(parts, batch, strict=True))} for batch in batches]


def _parts(array: Array, type: PortType | None, batch_size: int) -> list[Array]:
    shape = type.shape if isinstance(type, TensorType) else ()
    if isinstance(type, TensorType) and array.ndim == type.rank + 1:
        return list(array)
    step = shape[0] if shape and isinstance(shape[0], int) and shape[0] else batch_size
    return [array[start : start + step] for start in range(0, len(array), step)]

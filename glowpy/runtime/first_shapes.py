"""The shapes of the zeros that carried tensors start as, where the model leaves sizes open."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from glowpy.runtime.carried import Carried
from glowpy.types.dims import Dim
from glowpy.types.ports import PortType
from glowpy.types.tensors import TensorType


def first_shapes(
    carried: Sequence[Carried], fed: Mapping[str, PortType | None], feeds: Mapping[str, Any]
) -> dict[str, tuple[int, ...]]:
    """An axis on which more is joined starts empty, and one that a fed input shares has its size.

    Failing both, a tensor's first open axis is the batch if the feeds have one, and any other is
    taken for a length. A size that is not fed counts as 1.
    """
    known: dict[Dim, int] = {}
    batches = []
    for name, type in fed.items():
        if isinstance(type, TensorType):
            shape = feeds[name].shape if name in feeds else (1,) * type.rank
            known = dict(zip(type.shape, shape, strict=False)) | known
            batches += [known.get(dim, 1) for dim in type.shape[:1] if not isinstance(dim, int)]

    def shape_of(each: Carried) -> tuple[int, ...]:
        shape, spare = [], batches[:1]
        for axis, dim in enumerate(each.type.shape):
            if not isinstance(dim, int):
                batch = spare.pop() if spare else 0
                is_joined = axis == each.handover.axis or axis in each.handover.joined_axes
                dim = 0 if is_joined else known.get(dim, batch)
            shape.append(dim)
        return tuple(shape)

    return {each.input: shape_of(each) for each in carried}

"""A model with sizes or initializers that the caller gives. The original stays as it was."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from glowpy.errors import GlowError
from glowpy.importer.onnx.detaching import copy_of, point_to
from glowpy.importer.onnx.loading import LoadedModel
from glowpy.importer.onnx.tensors import element_kind
from glowpy.support.arrays import Array


def with_sizes(
    model: LoadedModel, by_name: Mapping[str, int], by_denotation: Mapping[str, int]
) -> LoadedModel:
    """The model with these input axes fixed. The denotations are in upper case."""
    proto = copy_of(model.proto)
    for info in proto.graph.input:
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            given = {by_name.get(dim.dim_param), by_denotation.get(dim.denotation.upper())}
            if not (sizes := {size for size in given if size is not None}):
                continue
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                sizes.add(dim.dim_value)
            if len(sizes) > 1:
                problem = f"its axis {axis} cannot be both {min(sizes)} and {max(sizes)}"
                raise GlowError(problem, f"input {info.name!r}", "drop the override")
            dim.dim_value = sizes.pop()
    return replace(model, proto=proto)


def with_initializers(model: LoadedModel, arrays: Mapping[str, Array]) -> LoadedModel:
    """The model with these initializers. Unknown names are ignored, so models can share a set."""
    proto, detached = copy_of(model.proto), dict(model.detached)
    for tensor in proto.graph.initializer:
        if (array := arrays.get(tensor.name)) is None:
            continue
        dtype, shape = element_kind(tensor.data_type).dtype, tuple(tensor.dims)
        if (array.dtype, array.shape) != (dtype, shape):
            given = f"{array.dtype} of shape {array.shape}"
            problem = f"it is {dtype} of shape {shape}, and cannot be replaced by {given}"
            raise GlowError(problem, f"initializer {tensor.name!r}")
        detached[key := f"given {tensor.name}"] = array
        point_to(tensor, key)
    return replace(model, proto=proto, detached=detached)

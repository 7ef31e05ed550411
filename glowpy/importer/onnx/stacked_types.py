"""Infers the types of what loops stack, which give the results' shapes if there is no iteration."""

from __future__ import annotations

from glowpy.importer.onnx.detaching import copy_of
from glowpy.importer.onnx.protos import ModelProto, ValueInfoProto
from glowpy.importer.onnx.walking import nodes_in, subgraphs_of


def with_stacked_types(model: ModelProto) -> ModelProto:
    """The model with inferred types on its loops' scan outputs. The original is unchanged."""
    if all(map(_is_static, _stacked_outputs(model))):
        return model
    # Slow to import, and most models have no need of it.
    from onnx import shape_inference

    try:
        inferred = shape_inference.infer_shapes(model)
    except Exception:  # The C++ code raises a variety of classes. The reader names the fault.
        return model
    typed = copy_of(model)
    for declared, found in zip(_stacked_outputs(typed), _stacked_outputs(inferred), strict=True):
        declared.ParseFromString(found.SerializeToString())
    return typed


def _stacked_outputs(model: ModelProto) -> list[ValueInfoProto]:
    stacked: list[ValueInfoProto] = []
    for node in nodes_in(model.graph.node):
        if node.op_type == "Loop":
            leading = max(len(node.input) - 1, 1)  # The condition and the carried values.
        elif node.op_type == "Scan":
            scanned = sum(a.i for a in node.attribute if a.name == "num_scan_inputs")
            leading = len(node.input) - scanned
        else:
            continue
        for body in subgraphs_of(node):
            stacked += body.output[leading:]
    return stacked


def _is_static(info: ValueInfoProto) -> bool:
    tensor = info.type.tensor_type
    return tensor.HasField("shape") and all(dim.dim_value > 0 for dim in tensor.shape.dim)

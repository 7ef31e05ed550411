"""`TypeHelper`, with which optimum converts between the names of element types."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from glowpy.errors import GlowError, unknown
from glowpy.ort.element_types import dtype_of, number_named
from glowpy.ort.errors import BadValue, recast
from glowpy.ort.metadata import NodeArg
from glowpy.ort.session import InferenceSession


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_among(ort_session.get_inputs(), "input", name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_among(ort_session.get_outputs(), "output", name)

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        try:
            return number_named(ort_type)
        except ValueError:
            raise BadValue(f"{ort_type} is not the type of a tensor") from None

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type:
        try:
            return _scalar_type(dtype_of(TypeHelper.ort_type_to_onnx_type(ort_type)))
        except GlowError as error:
            raise recast(error, BadValue) from None

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return TypeHelper.numpy_type_to_torch_type(TypeHelper.ort_type_to_numpy_type(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        import torch  # Only for its types' names, and only a caller that has it asks.

        if not hasattr(torch, name := np.dtype(numpy_type).name):
            raise BadValue(f"PyTorch has no {name}")
        return getattr(torch, name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> type:
        try:
            return _scalar_type(np.dtype(str(torch_type).removeprefix("torch.")))
        except TypeError:
            raise BadValue(f"numpy has no {torch_type}") from None

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _of_each_port(ort_session, TypeHelper.ort_type_to_onnx_type)

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _of_each_port(ort_session, TypeHelper.ort_type_to_numpy_type)

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _of_each_port(ort_session, TypeHelper.ort_type_to_torch_type)


def _type_among(ports: Iterable[NodeArg], what: str, name: str) -> str:
    if name not in (types := {port.name: port.type for port in ports}):
        raise recast(unknown(what, name, types), BadValue)
    return types[name]


def _of_each_port(session: InferenceSession, convert: Callable[[str], Any]) -> dict[str, Any]:
    return {p.name: convert(p.type) for p in (*session.get_inputs(), *session.get_outputs())}


def _scalar_type(dtype: np.dtype[Any]) -> type:
    return bool if dtype.kind == "b" else dtype.type

"""ONNX Runtime's interface, so that its usual script runs after `import glowpy as ort`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import starmap
from typing import Any

from glowpy.api import compile
from glowpy.errors import GlowError, unknown
from glowpy.formats import Openable
from glowpy.model import description_of
from glowpy.support.arguments import check_names

_PROVIDER = "CPUExecutionProvider"


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Only the thread count has an effect. Any other option may be set, and changes nothing."""

    intra_op_num_threads: int = 0
    """0 means the cores that the process may use."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        pass


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return [_PROVIDER]


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: Openable,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Any]] | None = None,
        provider_options: object = None,
    ) -> None:
        if isinstance(sess_options, list | tuple | str) or isinstance(providers, str):
            raise GlowError(f"providers must be a list, given as providers=[{_PROVIDER!r}]")
        names = [entry if isinstance(entry, str) else entry[0] for entry in providers or ()]
        if others := [name for name in names if name != _PROVIDER]:
            warnings.warn(f"glowpy runs on the CPU, and ignores {', '.join(others)}", stacklevel=2)
        threads = sess_options.intra_op_num_threads if sess_options else 0
        self.model = compile(path_or_bytes, threads=threads or None)
        """The compiled model underneath."""
        if (description := description_of(self.model)) is None:
            hint = "open it with glowpy.load or glowpy.compile"
            raise GlowError("this model is not ONNX, and was not saved from ONNX", hint=hint)
        self._inputs, self._overridable, self._outputs = (
            list(starmap(NodeArg, description[ports]))
            for ports in ("inputs", "overridable", "outputs")
        )
        self._metadata = ModelMetadata(**description["metadata"])

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """The outputs named, or all of them."""
        check_names("output_names", output_names or ())
        known = [output.name for output in self._outputs]
        for name in output_names or ():
            if name not in known:
                raise unknown("output", name, known)
        results = self.model.run(input_feed)
        return [results[name] for name in output_names or known]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return get_available_providers()

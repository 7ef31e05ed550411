"""`InferenceSession`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

from glowpy import ort
from glowpy.formats import Openable
from glowpy.model import Model, inferred_outputs
from glowpy.ort.errors import BadUse
from glowpy.ort.metadata import ModelMetadata, NodeArg
from glowpy.ort.opening import compile_for_session
from glowpy.ort.options import RunOptions, SessionOptions, snapshot_of
from glowpy.ort.providers import (
    CPU,
    Providers,
    check_and_normalize_provider_args,
    misplaced_providers,
)
from glowpy.ort.runner import Runner
from glowpy.support.system import clock_nanoseconds

if TYPE_CHECKING:
    from glowpy.ort.background import Callback
    from glowpy.ort.devices import OrtDevice, OrtEpDevice, OrtMemoryInfo
    from glowpy.ort.io_binding import IOBinding
    from glowpy.ort.values import OrtValue, OrtValueVector


class InferenceSession:
    """A compiled model behind ONNX Runtime's interface.

    Its private attributes have ONNX Runtime's names, since libraries read them.
    """

    def __init__(
        self,
        path_or_bytes: Openable,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        """The further keywords tune ONNX Runtime's optimiser and fallback, and change nothing."""
        started_at = clock_nanoseconds()
        if isinstance(sess_options, list | tuple | str):
            raise misplaced_providers()
        check_and_normalize_provider_args(providers, provider_options, [CPU])
        self._sess_options = options = snapshot_of(sess_options)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = (
            os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        )
        self._providers = [CPU]
        self._sess = Runner(compile_for_session(path_or_bytes, options))
        self._profiling_start_time_ns = 0
        if options.enable_profiling:
            from glowpy.ort.profiling import Profiler

            profiler = Profiler(self._sess.model, options.profile_file_prefix, started_at)
            self._sess.profiler, self._profiling_start_time_ns = profiler, profiler.start_time_ns

    @cached_property
    def model(self) -> Model:
        """The compiled model underneath. A subclass may put the name to its own use."""
        return self._sess.model

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs named, or all of them."""
        return self._sess.run(output_names, input_feed, run_options)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callback,
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread calls `callback(outputs, user_data, error_text)`."""
        from glowpy.ort.background import start

        self._sess.check_complete(input_feed)
        run = partial(
            self._sess.run, output_names and output_names[:], dict(input_feed), run_options
        )
        start(run, callback, user_data)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        from glowpy.ort.values import OrtValue, contents_of

        runner, names = self._sess, output_names or self._sess.output_names
        feeds = {name: contents_of(value) for name, value in input_dict_ort_values.items()}
        results = runner.run(names, feeds, run_options)
        return list(map(OrtValue, results, map(runner.output_type, names)))

    def run_with_ortvaluevector(
        self,
        run_options: RunOptions | None,
        feed_names: Sequence[str],
        feeds: OrtValueVector,
        fetch_names: Sequence[str],
        fetches: OrtValueVector,
        fetch_devices: Sequence[OrtDevice],
    ) -> None:
        """Fills the values that `fetches` has, and adds the rest to it."""
        if len(feed_names) != len(feeds):
            raise BadUse(f"there are {len(feeds)} feeds for {len(feed_names)} names")
        binding = ort.IOBinding(self)
        for name, value in zip(feed_names, feeds, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in fetch_names:
            binding.bind_output(name)
        for name, value in zip(fetch_names, fetches, strict=False):
            binding.bind_ortvalue_output(name, value)
        binding._run(self._sess, run_options)
        fetches[:] = binding.get_outputs()

    def io_binding(self) -> IOBinding:
        return ort.IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self._sess, run_options)

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: Any,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return ort.OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type)

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs_meta)

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, with the types and sizes that ONNX infers where the model declares none."""
        return list(self._outputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [NodeArg(*port) for port in self._sess.description["overridable"]]

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def end_profiling(self) -> str:
        """The name of the file that it has written, or "" if the session is not being profiled."""
        profiler, self._sess.profiler = self._sess.profiler, None
        return profiler.end() if profiler else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
    ) -> None:
        check_and_normalize_provider_args(providers, provider_options, [CPU])

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        from glowpy.ort.devices import cpu_memory

        return [cpu_memory() for _ in self._inputs_meta]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        from glowpy.ort.devices import cpu_memory

        return [cpu_memory() for _ in self._sess.output_names]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return ort.get_ep_devices() * len(self._inputs_meta)

    def get_provider_graph_assignment_info(self) -> NoReturn:
        from glowpy.ort.refusals import refuse

        refuse("get_provider_graph_assignment_info")

    # With one provider, there is none to fall back to, tune or capture a graph on.
    def disable_fallback(self) -> None:
        pass

    def enable_fallback(self) -> None:
        pass

    def get_tuning_results(self) -> list[Any]:
        return []

    def set_tuning_results(self, results: Any, *, error_on_invalid: bool = False) -> None:
        pass

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        pass

    def release_captured_graph(self, graph_annotation_id: int = 0) -> None:
        pass

    @cached_property
    def _inputs_meta(self) -> list[NodeArg]:
        return [NodeArg(*port) for port in self._sess.description["inputs"]]

    @cached_property
    def _outputs_meta(self) -> list[NodeArg]:
        return [NodeArg(*port) for port in inferred_outputs(self._sess.model)]

    @cached_property
    def _model_meta(self) -> ModelMetadata:
        return ModelMetadata(**self._sess.description["metadata"])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_model_bytes": None}  # The model has the weights already.

"""Runs a compiled model by ONNX Runtime's rules for feeds, outputs and errors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.model import Model, description_of, run_into
from glowpy.ort import errors
from glowpy.ort.options import RunOptions
from glowpy.runtime.cancellation import stop_check
from glowpy.runtime.feeds import check_complete, check_known
from glowpy.support.arguments import check_names
from glowpy.support.arrays import Array
from glowpy.types.ports import AnyRank, PortType
from glowpy.types.tensors import TensorType

if TYPE_CHECKING:
    from glowpy.ort.profiling import Profiler


class Runner:
    def __init__(self, model: Model) -> None:
        description = description_of(model)
        assert description is not None
        self.model, self.description = model, description
        self.profiler: Profiler | None = None
        ports = (*description["inputs"], *description["overridable"])
        self.input_names = dict.fromkeys(name for name, *_ in ports)
        self.output_names = [name for name, *_ in description["outputs"]]
        self._output_types = {name: type for name, type, _ in description["outputs"]}
        self._known_outputs = frozenset(self.output_names)

    def output_type(self, name: str) -> str:
        return str(self._output_types[name])

    def run(
        self,
        names: Sequence[str] | None,
        feeds: Mapping[str, Any],
        options: RunOptions | None = None,
        into: Mapping[str, Array] | None = None,
    ) -> list[Any]:
        """An output may be computed straight into the array that `into` has for it."""
        if not names:
            names = self.output_names
        elif type(names) is not list or not self._known_outputs.issuperset(names):
            self._check_outputs(names)
        try:
            if options is None and into is None and self.profiler is None:
                results = self.model.run(feeds)
            else:
                results = self._run_watched(feeds, options, into)
        except errors.Fail:
            raise
        except GlowError as error:
            # Feeds are refused before anything runs, so the usual call pays nothing for leniency.
            if (conformed := self._conformed(feeds)) is None:
                self.check_complete(feeds)
                raise errors.recast(error, self._class_of(error, feeds)) from None
        else:
            return [results[name] for name in names]
        return self.run(names, conformed, options, into)

    def check_complete(self, feeds: Mapping[str, Any]) -> None:
        needed = self.model.inputs
        if not isinstance(feeds, Mapping):
            problem = f"expected a dict of input name to array, not {type(feeds).__name__}"
            raise errors.BadType(problem, hint=f"the inputs are {', '.join(needed)}")
        optional = self.input_names.keys() - needed.keys()
        try:
            check_complete(needed, {n: fed for n, fed in feeds.items() if n not in optional})
        except GlowError as error:
            raise errors.recast(error, errors.BadValue) from None

    def _run_watched(
        self, feeds: Mapping[str, Any], options: RunOptions | None, into: Mapping[str, Array] | None
    ) -> dict[str, Any]:
        _check_not_terminated(options)
        token = stop_check.set(partial(_check_not_terminated, options))
        try:
            with self.profiler.recording() if self.profiler else nullcontext():
                return run_into(self.model, feeds, into) if into else self.model.run(feeds)
        finally:
            stop_check.reset(token)

    def _class_of(self, error: GlowError, feeds: Mapping[str, Any]) -> type[GlowError]:
        are_known = feeds.keys() <= self.input_names.keys()
        is_of_a_feed = any(error.where == f"input {n!r}" and feeds[n] is not None for n in feeds)
        return errors.InvalidArgument if is_of_a_feed or not are_known else errors.FailedRun

    def _check_outputs(self, names: Sequence[str]) -> None:
        try:
            check_names("output_names", names)
            check_known(self.output_names, names, "output")
        except GlowError as error:
            raise errors.recast(error, errors.InvalidArgument) from None

    def _conformed(self, feeds: Mapping[str, Any]) -> dict[str, Any] | None:
        """Convert any feeds that ONNX Runtime accepts and `Model.run` does not."""
        from glowpy.ort.values import contents_of

        if not isinstance(feeds, Mapping):
            return None
        types, unread = self.model.inputs, self.description["unread"]
        conformed = {
            name: _conformed(contents_of(fed), types.get(name), name in unread)
            for name, fed in feeds.items()
            if fed is not None or name in types  # An initializer keeps its default.
        }
        is_same = len(conformed) == len(feeds) and all(conformed[n] is feeds[n] for n in feeds)
        return None if is_same else conformed

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.model,)


def _check_not_terminated(options: RunOptions | None) -> None:
    if getattr(options, "terminate", False):
        # Servers tell a cancelled run from a failed one by ONNX Runtime's words.
        raise errors.Fail("Exiting due to terminate flag being set to true.")


def _conformed(fed: Any, type: PortType | None, is_unread: bool) -> Any:
    if not isinstance(type, TensorType | AnyRank):
        return fed
    if fed is None and is_unread:
        shape = type.shape if isinstance(type, TensorType) else ()
        return np.zeros([size if isinstance(size, int) else 1 for size in shape], type.kind.dtype)
    if isinstance(fed, list):  # It takes the input's type, even if that drops fractions.
        with suppress(ValueError, TypeError, OverflowError):
            return np.array(fed, type.kind.dtype)
    return fed

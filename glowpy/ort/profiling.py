"""A session's profile, in the trace format that ONNX Runtime writes."""

from __future__ import annotations

import json
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from glowpy.model import Model
from glowpy.ort.providers import CPU
from glowpy.runtime.tracing import Trace, tracing
from glowpy.subject import open_subject
from glowpy.support.files import replacing
from glowpy.support.system import clock_nanoseconds

_MOST_EVENTS = 1_000_000

Event = dict[str, Any]


class Profiler:
    """Collects a session's events, and writes its file when it is ended or dropped."""

    def __init__(self, model: Model, prefix: str, started_at: int) -> None:
        """`started_at` is when the session was begun, on the monotonic clock."""
        self._model, self._origin = model, started_at
        self.start_time_ns = time.time_ns() - (clock_nanoseconds() - started_at)
        self._events: list[Event] = []
        self._add("Session", "session_initialization", started_at, clock_nanoseconds())
        stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S_%f")
        self._path = f"{prefix}_{stamp}.json"
        self._write = weakref.finalize(self, _write, Path(self._path).absolute(), self._events)

    @contextmanager
    def recording(self) -> Iterator[None]:
        start = clock_nanoseconds()
        with tracing() as traces:
            yield
        end = clock_nanoseconds()
        if len(self._events) < _MOST_EVENTS:
            for trace in traces:
                self._add_nodes(trace)
            self._add("Session", "model_run", start, end)

    def end(self) -> str:
        self._write()
        return self._path

    @cached_property
    def _operators(self) -> dict[str, str]:
        return open_subject(self._model, {}).operators

    def _add_nodes(self, trace: Trace) -> None:
        """An event for each kernel call, under the node that its instruction came from."""
        instructions = trace.lowered().function.instructions
        for step, group in groupby(sorted(trace.events.tolist()), itemgetter(0)):
            _, _, starts, ends = zip(*group, strict=True)
            op = instructions[trace.plan.origins[step].position]
            self._add(
                "Node",
                f"{op.name or op.mnemonic}_kernel_time",
                min(starts),
                max(ends),
                op_name=self._operators.get(op.name, op.mnemonic),
                provider=CPU,
                instruction=op.mnemonic,
            )

    def _add(self, category: str, name: str, start: int, end: int, **details: str) -> None:
        self._events.append(
            {
                "cat": category,
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "dur": (end - start) // 1000,
                "ts": (start - self._origin) // 1000,
                "ph": "X",
                "name": name,
                "args": details,
            }
        )


def _write(path: Path, events: list[Event]) -> None:
    with replacing(path) as file:
        file.write(("[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n").encode())

"""One damaged file's way through glowpy."""

import math
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np

import glowpy
from glowpy import ir
from glowpy.runtime.cancellation import stop_check
from glowpy.types import dims
from glowpy.types.ports import AnyRank, OptionalOf, SequenceOf

_MOST_ELEMENTS = 1 << 20
_MOST_SECONDS = 1


class Unfinished(Exception):
    """The model is valid as far as it got, and asks for more work than a test can give it."""


@dataclass(frozen=True)
class Trial:
    random: Random
    folder: Path
    backend: str

    def write(self, name, contents):
        path = self.folder / name
        is_text = isinstance(contents, str)
        path.write_bytes(contents.encode(errors="surrogatepass") if is_text else contents)
        return path

    def run(self, source, usual_feeds):
        """Compiles and runs. Returns the feeds, as near to the usual as fit, and the outputs."""
        model = glowpy.compile(source, self.backend, threads=1)
        repr(model)
        sizes = {}
        feeds = {
            name: _fitted(type, usual_feeds.get(name), sizes) for name, type in model.inputs.items()
        }
        with _few_rounds():
            return feeds, model.run(feeds)


def _fitted(type, usual, sizes):
    match type:
        case OptionalOf():
            return None if usual is None else _fitted(type.element, usual, sizes)
        case SequenceOf():
            items = usual if isinstance(usual, list) else [usual]
            return [_fitted(type.element, item, {}) for item in items]
    if not isinstance(usual, np.ndarray) or usual.dtype == object:
        usual = np.array([1, 0, 2])
    if isinstance(type, AnyRank):
        type = ir.TensorType(type.kind, usual.shape)
    for size, usual_size in zip(type.shape, [*usual.shape, *[2] * type.rank], strict=False):
        for symbol in sorted(dims.free_symbols(size)):
            sizes.setdefault(symbol, usual_size)
    shape = type.shape_at(sizes)
    if math.prod(filter(None, shape)) > _MOST_ELEMENTS or min(shape, default=0) < 0:
        raise Unfinished
    if usual.dtype != type.dtype:
        with np.errstate(all="ignore"):
            usual = usual.real.astype(float).astype(type.dtype)
    return np.resize(usual, shape)


@contextmanager
def _few_rounds():
    """A loop that goes on finishing its rounds is no hang, whatever its trip count."""
    started = []

    def check():
        started.append(time.thread_time())
        if started[-1] - started[0] > _MOST_SECONDS:
            raise Unfinished

    token = stop_check.set(check)
    try:
        yield
    finally:
        stop_check.reset(token)

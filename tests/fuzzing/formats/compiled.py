"""What glowpy has compiled and reads back: the cache's files, and a bundle's weights."""

import os
import shutil
from contextlib import contextmanager
from ctypes import c_size_t
from functools import cache as memoised
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from onnx import numpy_helper

import glowpy
from glowpy.codegen import kernel_cache
from glowpy.support import mapped_files
from tests.bundles.library import Library, memory
from tests.fuzzing import damage
from tests.fuzzing.trial import Unfinished
from tests.importer.models import noise, parse
from tests.saving.models import assert_identical

_MODEL = parse("""(float[n, 80] x) => (float[n, 64] y, int64[2, m] found) {
    product = MatMul(x, w)
    y = Relu(product)
    found = NonZero(y)
}""")
_MODEL.graph.initializer.append(numpy_helper.from_array(noise(80, 64), "w"))
_FEEDS = {"x": noise(3, 80)}
"""Two stages, a symbol and a weight that is large enough for a file: every kind of entry."""


def cache(trial):
    """No damage may show, not even as a refusal."""
    random, (files, expected) = trial.random, _filled_cache()
    damaged = dict(files)
    for _ in damage.several(random):
        name = _any_of(random, files)
        match random.choices(("bytes", "swap", "empty", "delete"), (6, 2, 1, 1))[0]:
            case "bytes":
                damaged[name] = damage.in_bytes(random, files[name])
            case "swap":
                damaged[name] = files[_any_of(random, files)]
            case "empty":
                damaged[name] = bytes(random.choice((0, len(files[name]))))
            case "delete":
                damaged.pop(name, None)
    if any(damaged.get(name) != files[name] for name in files if name.endswith(".kernel")):
        # A kernel's own file is read only by the compiler.
        damaged = {name: data for name, data in damaged.items() if not name.endswith(".plan")}
    smallest = random.choice((1, mapped_files.SMALLEST_MAPPED_BYTES))
    with _own_cache() as folder, mock.patch.object(mapped_files, "SMALLEST_MAPPED_BYTES", smallest):
        for name, data in damaged.items():
            (folder / name).write_bytes(data)
        try:
            for _ in ("damaged", "mended"):
                assert_identical(_answer(), expected)
        except glowpy.GlowError as error:
            raise AssertionError(f"a damaged cache is refused: {error}") from None
    return "agreed"


def _any_of(random, files):
    suffix = random.choice(sorted({Path(name).suffix for name in files}))
    return random.choice(sorted(name for name in files if name.endswith(suffix)))


def _answer():
    return glowpy.compile(_MODEL, threads=1).run(_FEEDS)


@memoised
def _filled_cache():
    with _own_cache() as folder:
        expected = _answer()
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert {Path(name).suffix for name in files} >= {".index", ".kernel", ".plan", ".weights"}
    return files, expected


@contextmanager
def _own_cache():
    """An empty one, without the checked mode, which would turn it off."""
    with (
        TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, GLOWPY_CACHE_DIR=folder, GLOWPY_CHECKED="0"),
        mock.patch.object(kernel_cache, "_known", {}),
    ):
        yield Path(folder)


def bundle_weights(trial):
    """They hold addresses and sizes that the code trusts, so any change must be refused."""
    if not shutil.which("cc"):
        raise Unfinished
    library = _library(trial.folder)
    data = damage.in_bytes(trial.random, sound := library.weights.tobytes())
    weights = memory(max(len(data), 1))
    weights[: len(data)] = np.frombuffer(data, np.uint8)
    status = library.status("open", library.struct("context"), weights, c_size_t(len(data)))
    assert status == ("OK" if data == sound else "WRONG_WEIGHTS"), f"opening gives {status}"
    return "agreed" if data == sound else "refused"


@memoised
def _library(folder):
    with mock.patch.dict(os.environ, GLOWPY_CHECKED="0"):
        return Library(_MODEL, folder / "bundle", inputs=[_FEEDS])

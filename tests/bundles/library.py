"""A host bundle as a shared library, called as C would, with every buffer before a guard page."""

import ctypes
import re
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np

import glowpy
from glowpy.runtime.checked import guarded, guarded_copy
from tests.bundles.toolchains import call, tool


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("capacity", c_size_t),
        ("bytes", c_size_t),
        ("rank", c_int),
        ("shape", c_int64 * 8),
    )


def memory(size):
    """Aligned, since it ends at a page."""
    return guarded([size + -size % 64], np.uint8)


def address(array):
    return c_void_p(array.ctypes.data)


class Library:
    def __init__(self, model, folder, **options):
        compiler = tool("cc")
        glowpy.bundle(model, folder, **options)
        call(compiler, "-shared", "net.o", "-lm", "-pthread", "-o", "net.so", cwd=folder)
        self.folder, self.c = folder, ctypes.CDLL(str(folder / "net.so"))
        self.c.net_explain.restype = self.c.net_status_text.restype = c_char_p
        self.header = (folder / "net.h").read_text()
        self.statuses = re.findall(r"NET_(\w+) = \d+", self.header)
        stored = np.fromfile(folder / "net.weights", np.uint8)
        self.weights = memory(stored.size)[: stored.size]
        self.weights[...] = stored

    def macro(self, name):
        return int(re.search(rf"#define NET_{name} \D*(\d+)", self.header)[1])

    def struct(self, name):
        words = re.search(rf"struct net_{name} {{\s*int64_t opaque\[(\d+)", self.header)[1]
        return guarded([int(words)], np.int64)

    def status(self, function, *arguments):
        passed = (address(a) if isinstance(a, np.ndarray) else a for a in arguments)
        return self.statuses[getattr(self.c, f"net_{function}")(*passed)]

    def open(self):
        context = Context(self)
        weights = self.weights
        assert self.status("open", context.words, weights, c_size_t(weights.size)) == "OK"
        context.reset(0)
        return context


class Context:
    def __init__(self, library):
        self.library, self.words = library, library.struct("context")
        self.state = memory(library.macro("STATE_BYTES"))
        self.outputs = (Tensor * library.macro("OUTPUTS"))()

    def status(self, function, *arguments):
        return self.library.status(function, self.words, *arguments)

    def reset(self, seed):
        assert self.status("reset", self.state, c_uint64(seed)) == "OK"

    def feed(self, *arrays):
        self.arrays = [guarded_copy(np.asarray(array)) for array in arrays]
        described = (Tensor(a.ctypes.data, 0, 0, a.ndim, a.shape) for a in self.arrays)
        self.inputs = (Tensor * len(arrays))(*described)
        return self

    def measure(self):
        status = self.status("measure", self.inputs, self.outputs, byref(size := c_size_t()))
        return size.value if status == "OK" else status

    def attempt(self, workspace):
        self.workspace = workspace
        memories = workspace, c_size_t(workspace.size), self.state
        return self.status("run", self.inputs, self.outputs, *memories)

    def finish(self):
        """The status of a call that gets all the workspace that it asks for."""
        status = "SHORT_WORKSPACE"
        while status == "SHORT_WORKSPACE":
            size = self.measure()
            status = self.attempt(memory(size)) if isinstance(size, int) else size
        return status

    def results(self, dtypes):
        return [
            np.frombuffer(ctypes.string_at(each.data, each.bytes), dtype).reshape(
                each.shape[: each.rank]
            )
            for each, dtype in zip(self.outputs, dtypes, strict=True)
        ]

    @property
    def explanation(self):
        return self.library.c.net_explain(address(self.words)).decode()

    def check(self, model, feeds):
        """The call gives the bits that the compiled model does."""
        expected = list(model.run(feeds).values())
        assert self.feed(*(feeds[name] for name in model.inputs)).finish() == "OK", self.explanation
        for got, wanted in zip(self.results(e.dtype for e in expected), expected, strict=True):
            assert (got.shape, got.tobytes()) == (wanted.shape, wanted.tobytes())

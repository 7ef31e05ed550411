"""The bridge to numba, which relies on its internals, and the cache of compiled kernels."""

import gc
import struct
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest
from numba.extending import register_jitable

from glowpy import GlowError
from glowpy.codegen import numba_bridge
from glowpy.codegen.compilation import Compilation
from glowpy.codegen.fingerprint import fingerprint
from glowpy.codegen.jit import compile_kernel
from glowpy.codegen.kernel_cache import cached_code
from glowpy.codegen.linker import NativeCode, raised
from glowpy.codegen.machines import host_machine
from glowpy.codegen.signatures import Parameter
from tests.runtime.kernels import returning, status_of

VECTOR = Parameter("int64", 1, writable=True)


@pytest.fixture
def cache(empty_cache):
    return empty_cache


def call(code, *slots):
    block = np.array([slot.ctypes.data if isinstance(slot, np.ndarray) else slot for slot in slots])
    return status_of(code, block.ctypes.data)


def answer(function):
    """What a kernel of one vector leaves in it. Nothing stays loaded afterwards."""
    out = np.zeros(1, np.int64)
    assert call(compile_kernel(function, (VECTOR,)), out, 1) == 0
    gc.collect()
    return out[0]


def test_arrays_and_scalars_arrive():
    def kernel(out, matrix, factor, flag, absent, small):
        if flag and absent is None:
            out[0] = matrix[1, 2] * factor + matrix.size + small

    scalars = [Parameter(dtype) for dtype in ("float32", "bool", "none", "int8")]
    code = compile_kernel(kernel, (VECTOR, Parameter("float32", 2), *scalars))
    out, matrix = np.zeros(1, np.int64), np.arange(6, dtype=np.float32).reshape(2, 3)
    (two,) = struct.unpack("q", struct.pack("d", 2.0))
    assert call(code, out, 1, matrix, 2, 3, two, 1, -3) == 0
    assert out[0] == 5 * 2 + 6 - 3


def test_an_exception_in_a_helper_becomes_a_status():
    def helper(value):
        if value < 0:
            raise ValueError("it is negative")

    code = compile_kernel(lambda out: helper(out[0]), (VECTOR,))
    assert call(code, np.array([1]), 1) == 0
    assert raised(call(code, np.array([-1]), 1)) == "it is negative"


def test_a_kernel_may_allocate():
    def kernel(out):
        out[0] = np.arange(out.size + 4).sum()

    assert answer(kernel) == 10


def test_what_numba_cannot_compile_is_a_glow_error():
    with pytest.raises(GlowError, match="numba cannot compile"):
        compile_kernel(lambda out: out.no_such_method(), (VECTOR,))


def test_a_kernel_that_returns_its_result_is_refused():
    with pytest.raises(GlowError, match="returns a value"):
        compile_kernel(lambda out: out[0] + 1, (VECTOR,))


@pytest.mark.parametrize("wrap", [numba.njit, numba.vectorize, register_jitable])
def test_the_fingerprint_sees_inside_numbas_wrappers(wrap):
    def kernel_with(number):
        return eval("lambda out: helper(out)", {"helper": wrap(eval(f"lambda x: x + {number}"))})

    assert fingerprint(kernel_with(1)) == fingerprint(kernel_with(1)) != fingerprint(kernel_with(2))


def test_the_fingerprint_follows_helpers_constants_and_modules():
    def kernel_with(helper_source, constant):
        module = types.ModuleType("helpers")
        exec(helper_source, vars(module))
        module.CONSTANT = constant
        return eval("lambda out: helpers.helper()", {"helpers": module})

    source = "def helper(): return CONSTANT + 1"
    kernels = [kernel_with(source, 1), kernel_with(source, 2), kernel_with(source + "0", 1)]
    assert len({fingerprint(kernel) for kernel in kernels}) == 3
    assert fingerprint(kernel_with(source, 1)) == fingerprint(kernels[0])


def seven(out):
    out[0] = 7


def test_a_cached_kernel_is_not_compiled_again(cache, monkeypatch):
    assert answer(seven) == 7
    monkeypatch.delattr(numba_bridge, "translate")
    assert answer(seven) == 7


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-9] + b"x" * 9]
)
def test_a_damaged_entry_is_replaced(cache, damage):
    answer(seven)
    (entry,) = cache.iterdir()
    entry.write_bytes(damaged := damage(entry.read_bytes()))
    assert answer(seven) == 7
    assert entry.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_only_costs_time(cache):
    cache.write_text("a file in the folder's place")
    assert answer(seven) == 7


def test_a_linker_is_retired_and_its_kernels_go_on_working(monkeypatch):
    linkers, create = [], llvm.create_lljit_compiler

    def recording(**options):
        linkers.append(weakref.ref(linker := create(**options)))
        return linker

    monkeypatch.setattr(llvm, "create_lljit_compiler", recording)
    image = Compilation(returning(7), host_machine()).result()
    kept = [NativeCode(image) for _ in range(100)][::40]
    assert len(linkers) > 2 and sum(linker() is not None for linker in linkers) == 1
    assert [code.function()(0, 0, 0, 0) for code in kept] == [7, 7, 7]


def test_threads_that_ask_for_a_kernel_at_once_get_the_same_one(cache):
    def compile_slowly():
        time.sleep(0.05)
        return returning(7)

    with ThreadPoolExecutor(4) as threads:
        codes = list(
            threads.map(lambda _: cached_code("seven", compile_slowly, host_machine()), range(4))
        )
    assert len(set(codes)) == 1
    assert status_of(codes[0]) == 7


def test_many_kernels_go_through_llvm_at_once(cache):
    def compile_some(first):
        numbers = range(first, first + 40)
        codes = [cached_code(str(n), lambda n=n: returning(n), host_machine()) for n in numbers]
        assert list(map(status_of, codes)) == list(numbers)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(compile_some, range(0, 80, 20)))

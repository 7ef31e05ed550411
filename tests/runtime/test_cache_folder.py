"""Whatever happens to the shared folder, kernels give the same answer and it stays bounded."""

import hashlib
import multiprocessing
import os
import resource
import signal
from pathlib import Path

import pytest

from glowpy import GlowError
from glowpy.codegen import jit
from glowpy.codegen.cache_folder import clear_cache, entry_sizes, read_entry, write_entry
from glowpy.codegen.compilation import compile_object
from glowpy.codegen.kernel_cache import cached_code
from glowpy.codegen.machines import Machine, host_machine

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOWPY_CACHE_DIR", str(tmp_path))
    return tmp_path


def check_kernel(number):
    source = f"define i64 @kernel() {{ ret i64 {number} }}"
    code = cached_code(source, lambda: compile_object(source, host_machine()))
    assert code.call(0, 0, 0, 0) == number


def exit_codes(*targets):
    children = [multiprocessing.get_context("fork").Process(target=target) for target in targets]
    for child in children:
        child.start()
    for child in children:
        child.join(60)
    return [child.exitcode for child in children]


def key(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


def test_processes_fill_and_clear_it_at_once(cache):
    def fill():
        for number in range(10):
            check_kernel(number)

    assert exit_codes(fill, fill, fill, lambda: [clear_cache() for _ in range(100)]) == [0] * 4
    fill()
    assert len(entry_sizes()) == len(list(cache.iterdir())) == 10


def test_what_a_killed_writer_leaves_is_ignored_and_later_deleted(cache):
    def die_writing():
        Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        check_kernel(1)

    assert exit_codes(die_writing) == [-signal.SIGKILL]
    (left,) = cache.iterdir()
    check_kernel(1)
    assert clear_cache() == 1
    assert left.exists(), "for all that others know, it is still being written"
    os.utime(left, (0, 0))
    clear_cache()
    assert not left.exists()


def test_a_write_that_finds_no_room_leaves_nothing(cache):
    def without_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        check_kernel(1)

    assert exit_codes(without_room) == [0]
    assert not list(cache.iterdir())


def test_an_entry_under_another_s_name_is_not_believed(cache):
    check_kernel(1)
    check_kernel(2)
    first, second = cache.iterdir()
    first.write_bytes(second.read_bytes())
    check_kernel(1)
    check_kernel(2)


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("glowpy.codegen.jit.host_machine", lambda: Machine("another", "processor", "")),
        ("glowpy.codegen.jit.version", lambda _: "0.0"),
        ("llvmlite.__version__", "0.0"),
    ],
)
def test_another_processor_or_version_has_entries_of_its_own(monkeypatch, name, other):
    image = compile_object("define i64 @kernel() { ret i64 0 }", host_machine())
    monkeypatch.setattr("glowpy.codegen.numba_bridge.compile_function", lambda *_: image)
    monkeypatch.setattr(jit, "_numba", jit._numba.__wrapped__)
    for _ in range(2):
        jit.compile_kernel(lambda: None, ())
        monkeypatch.setattr(name, other)
    assert len(entry_sizes()) == 2


def test_the_size_is_bounded_and_what_is_in_use_stays(cache, monkeypatch):
    monkeypatch.setenv("GLOWPY_CACHE_MB", "1")
    (cache / "notes.txt").write_text("mine")
    for number in range(200):
        write_entry(key(number), bytes(10_000))
        os.utime(cache / f"{key(number)}.kernel", (number, number))
        assert read_entry(key(0)) == bytes(10_000)
        assert sum(entry_sizes().values()) <= 10**6
    assert read_entry(key(1)) is None and read_entry(key(150)) is not None
    assert (cache / "notes.txt").read_text() == "mine"


def test_a_limit_of_zero_keeps_nothing_and_a_bad_one_is_named(monkeypatch):
    monkeypatch.setenv("GLOWPY_CACHE_MB", "0")
    check_kernel(1)
    assert not entry_sizes()
    monkeypatch.setenv("GLOWPY_CACHE_MB", "1GB")
    with pytest.raises(GlowError, match="GLOWPY_CACHE_MB must be a whole number"):
        check_kernel(1)

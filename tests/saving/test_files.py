"""The saved file itself: what it is to other programs, and all that can go wrong with it."""

import dataclasses
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy

import glowpy
from glowpy import GlowError, ir
from glowpy.formats import open_saved
from glowpy.options import SAVED, Options
from glowpy.saving import container
from tests.importer.models import parse
from tests.saving.models import PRODUCTS, W, X, assert_right, product, product_function

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def path(tmp_path):
    glowpy.compile(product()).save(tmp_path / "m.glow")
    return tmp_path / "m.glow"


def refusal(path):
    with pytest.raises(GlowError) as raised:
        glowpy.load(path)
    message = str(raised.value)
    assert message.startswith(f"{path}: ") and "\n" not in message
    return message


@pytest.mark.parametrize("make", PRODUCTS)
def test_safetensors_reads_the_weights(make, path):
    glowpy.compile(make()).save(path)
    np.testing.assert_array_equal(safetensors.numpy.load_file(path)["weights/w"], W, strict=True)


def test_damage_to_any_byte_is_refused(path):
    whole = path.read_bytes()
    weights = whole.index(W.tobytes())
    # Damaged weights are found while compiling, which is too slow to try for every one.
    for place in {*range(len(whole))} - {*range(weights + 2, weights + W.nbytes - 2)}:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert "damaged" in refusal(path), place


def with_notes(**notes):
    return lambda snapshot: {"notes": {**snapshot.notes, **notes}}


def with_text(old, new):
    return lambda snapshot: {"structure": snapshot.structure.replace(old, new, 1)}


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("onnx", lambda snapshot: {"kind": "other"}, "do not fit together"),
        ("onnx", lambda snapshot: {"options": 1}, "do not fit together"),
        ("onnx", with_notes(unneeded=[[]]), "do not fit together"),
        ("onnx", lambda snapshot: {"structure": snapshot.structure[:9]}, "not an ONNX model"),
        ("onnx", with_text(b"MatMul", b"Mat\xfful"), "is not UTF-8"),
        ("function", lambda snapshot: {"weights": {}}, "no data for %table"),
        ("function", with_text(b"f32<20>", b"f32<21>"), "21 elements, but the data has 20"),
        ("function", with_text(b"f32<20>", b"f32<(n)>"), "symbolic"),
        ("graph", with_notes(graph_outputs={"y": "z"}), "'z', which its graph lacks"),
        ("graph", with_notes(starts_as={}), "do not fit the values that its graph updates"),
        ("graph", with_text(b"%mat_mul, %x", b"%mat_mul, %w"), "mat_mul"),
        ("graph", with_text(b"%element_add, %total", b"%element_add, %element_add"), "no earlier"),
    ],
)
def test_damage_that_came_before_the_checksums_is_refused(kind, change, message, tmp_path):
    snapshot = open_saved(FORMATS / f"saved_{kind}_v1.glow").saved
    changed = dataclasses.replace(snapshot, **change(snapshot))
    container.write_snapshot(changed, tmp_path / "m.glow")
    with pytest.raises(GlowError, match=message):
        glowpy.load(tmp_path / "m.glow")


def test_a_file_of_another_length_is_refused(path):
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 13), len(whole) - 1]:
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path), length
    path.write_bytes(whole + b"\0")
    assert "damaged" in refusal(path)


def test_damage_is_blamed_for_the_error_that_it_causes(path):
    sizes = np.ones(128, np.int64)
    model = parse("(float[128] x) => (y) { y = Split(x, sizes) }", sizes=sizes)
    model.graph.node[0].output.extend(f"part{number}" for number in range(127))
    glowpy.compile(model).save(path)
    path.write_bytes(path.read_bytes().replace(sizes.tobytes(), (2 * sizes).tobytes()))
    assert "its weights do not match their checksum" in refusal(path)


def test_a_newer_version(path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setitem(container._VERSION_BY_KIND, "onnx", 99)
        glowpy.compile(product()).save(path)
    assert "newer glowpy, in format version 99" in refusal(path)


def test_every_option_is_saved_or_belongs_to_the_machine():
    unsaved = set(Options._fields) - set(SAVED)
    assert unsaved == {
        "backend",
        "threads",
        "passes",
        "rewrites",
        "memory_limit",
        "total_memory_limit",
    }


def test_an_option_of_a_newer_version(path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr("glowpy.options.SAVED", ("threads",))
        glowpy.compile(product(), threads=3).save(path)
    with pytest.raises(GlowError, match="newer glowpy, with the option 'threads'"):
        glowpy.load(path)


def test_files_of_other_kinds(tmp_path):
    onnx.save(product(), tmp_path / "m.onnx")
    assert "not a saved glowpy model" in refusal(tmp_path / "m.onnx")
    safetensors.numpy.save_file({"w": W}, tmp_path / "w.safetensors")
    assert "a safetensors file, but not a saved glowpy model" in refusal(tmp_path / "w.safetensors")
    assert "No such file" in refusal(tmp_path / "absent.glow")
    assert "Is a directory" in refusal(tmp_path)
    with pytest.raises(GlowError, match="expected the path of a saved model, not a Function"):
        glowpy.load(product_function())


@pytest.mark.parametrize("name", [".", "absent/m.glow"])
def test_an_unwritable_place(tmp_path, name):
    with pytest.raises(GlowError, match="cannot write the file"):
        glowpy.compile(product()).save(tmp_path / name)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    earlier = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((KeyboardInterrupt, GlowError)):
        glowpy.compile(product_function()).save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (earlier, [path])


def test_passes_of_ones_own_are_not_dropped_in_silence(path):
    model = glowpy.compile(product(), passes=[*ir.passes.DEFAULT, lambda function: None])
    with pytest.raises(GlowError, match="cannot keep your passes"):
        model.save(path)


def scaling():
    """One row broadcasts, which takes another specialisation."""
    return parse("(float[N,48] x) => (y) { y = Mul(x, w) }", w=W)


@pytest.fixture(params=["m.onnx", "m.glow"])
def mapped(request, tmp_path, always_mapped):
    """A model, and the file that it maps."""
    onnx.save(scaling(), tmp_path / "m.onnx")
    glowpy.compile(scaling()).save(tmp_path / "m.glow")
    os.utime(path := tmp_path / request.param, (0, 0))  # The clock may not tick between writes.
    return glowpy.compile(path), path


def assert_scales(model, rows):
    np.testing.assert_array_equal(model.run({"x": W[:rows]})["y"], W[:rows] * W)


@pytest.mark.parametrize("fate", [os.unlink, lambda path: glowpy.compile(product()).save(path)])
def test_a_file_that_is_deleted_or_replaced(mapped, fate):
    model, path = mapped
    fate(path)
    assert_scales(model, 1)
    model.save(path)
    assert_scales(glowpy.load(path), 8)


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere the file is mapped")
def test_on_windows_a_model_leaves_its_file_free(compilations, mapped):
    model, path = mapped
    path.write_bytes(b"")
    path.unlink()
    assert_scales(model, 1)


@pytest.mark.parametrize("is_emptied", [False, True])
@pytest.mark.posix
def test_a_file_that_is_overwritten(compilations, mapped, is_emptied):
    model, path = mapped
    path.write_bytes(bytes(0 if is_emptied else path.stat().st_size))
    for read_again in (lambda: assert_scales(model, 1), lambda: model.save(path.parent / "other")):
        with pytest.raises(GlowError, match=f"{path.name}: the file was overwritten"):
            read_again()
    assert_scales(model, 8)


@pytest.mark.parametrize("make", PRODUCTS)
@pytest.mark.posix
def test_a_running_model_reads_nothing_from_its_file(make, path, always_mapped, empty_cache):
    glowpy.compile(make()).save(path)
    compiled, cached = glowpy.load(path), glowpy.load(path)
    path.write_bytes(b"")
    for model in (compiled, cached):
        assert_right(model, X[:3])
    assert "glowpy_ir" in compiled.ir.dump(constants=True)
    with pytest.raises(GlowError, match="the file was overwritten"):
        _ = cached.ir

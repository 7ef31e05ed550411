import os

import onnx
import pytest

import glowpy
from glowpy import GlowError
from tests.importer.models import assert_same, noise, parse

X, W, B = noise(2, 3), noise(2, 3, seed=1), noise(3)


@pytest.fixture
def folder(tmp_path):
    """Holds the data file. The tensors in it lie at odd offsets."""
    (folder := tmp_path / "model").mkdir()
    (folder / "data").write_bytes(b"?" + W.tobytes() + B.tobytes())
    return folder


def save(folder, **entries):
    model = parse("(float[N,3] x) => (y) { t = Mul(x, w) \n y = Add(t, b) }", w=W, b=B)
    for tensor, offset in zip(model.graph.initializer, (1, 1 + W.nbytes), strict=True):
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in ({"location": "data", "offset": offset} | entries).items():
            tensor.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def assert_right(compiled, x=X):
    assert_same(compiled.run({"x": x}), {"y": x * W + B})


def test_data_beside_the_model(folder, backend):
    assert_right(glowpy.compile(save(folder), backend))


def test_data_as_onnx_writes_it(tmp_path, monkeypatch):
    model = parse("(float[N,3] x) => (y) { t = Mul(x, w) \n y = Add(t, b) }", w=W, b=B)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    monkeypatch.chdir(tmp_path)
    compiled = glowpy.compile("m.onnx")
    monkeypatch.chdir(tmp_path.parent)
    assert_right(compiled, X[:1])


@pytest.mark.parametrize("location", ["weights/data", "weights\\data", "./weights/data"])
def test_data_in_a_subfolder(folder, location):
    (folder / "weights").mkdir()
    (folder / "data").rename(folder / "weights" / "data")
    assert_right(glowpy.compile(save(folder, location=location)))


def test_a_model_and_its_data_linked_into_one_store(folder, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for target in (save(folder), folder / "data"):
        (snapshot / target.name).symlink_to(target)
    assert_right(glowpy.compile(snapshot / "model.onnx"))


@pytest.mark.parametrize("location", ["../outside", "..\\outside", "{outside}", "link", "C:data"])
def test_a_path_that_leaves_the_folder(folder, tmp_path, location):
    outside = (folder / "data").rename(tmp_path / "outside")
    (folder / "link").symlink_to(outside)
    with pytest.raises(GlowError, match=r"initializer 'w': .* leaves the model's folder"):
        glowpy.compile(save(folder, location=location.format(outside=outside)))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "absent"}, "the external data file .*absent is missing"),
        ({"location": "long" * 100}, "external data .*longlong"),
        ({"offset": 30}, "it needs bytes 30 to 54 of .*data, which has 37"),
        ({"offset": -1}, "it needs bytes -1 to"),
        ({"offset": "ten"}, "the offset or length of its external data is not a number"),
        ({"length": 12}, "its shape needs 24 bytes, but its external data has 12"),
    ],
)
def test_data_that_is_not_where_the_model_says(folder, entries, cause):
    with pytest.raises(GlowError, match=f"initializer 'w': .*{cause}"):
        glowpy.compile(save(folder, **entries))


def test_a_missing_file_is_reported_once(folder):
    with pytest.raises(GlowError) as refusal:
        glowpy.compile(save(folder, location="absent"))
    assert str(refusal.value).count("absent") == 1


def test_bytes_have_no_folder(folder):
    with pytest.raises(GlowError, match="pass the model's path"):
        glowpy.compile(save(folder).read_bytes())


@pytest.mark.parametrize("contents", [b"", bytes(37)], ids=["emptied", "same size"])
def test_data_overwritten_after_loading(folder, backend, contents, always_mapped, empty_cache):
    os.utime(folder / "data", (0, 0))  # The clock may not tick between the two writes.
    compiled = glowpy.compile(save(folder), backend)
    (folder / "data").write_bytes(contents)
    assert_right(compiled)
    with pytest.raises(GlowError, match="data: the file was overwritten"):
        compiled.run({"x": X[:1]})  # One row broadcasts, which takes another specialisation.
    assert_right(compiled)


def test_data_deleted_after_loading(folder, always_mapped):
    compiled = glowpy.compile(save(folder))
    (folder / "data").unlink()
    assert_right(compiled, X[:1])

"""What the commands share: models, shapes, tensor files and destinations. Also `build`, `cache`."""

import json
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import glowpy
from glowpy import GlowError, tools
from glowpy.cli.shapes import parse_shapes
from tests.importer.models import noise, parse
from tests.tools.models import FEEDS, light

A, B = noise(2), noise(2, seed=1)


@pytest.mark.parametrize(
    "text",
    [
        *("x=1x128", "x=1,128", "x=[1, 128]", "x=(1,128,)", "x=1X128", "x=1*128", "x=1 128"),
        *(" x = 1 \N{MULTIPLICATION SIGN} 128 ", "x=[1,\N{NO-BREAK SPACE}128]", "1x128"),
    ],
)
def test_shapes_as_people_type_them(text):
    assert parse_shapes([text], ["x"]) == {"x": (1, 128)}


def test_scalars_empty_axes_and_odd_names():
    shapes = parse_shapes(["a=[]", "b:0=0x3", "c=d=(7,)"], ["a", "b:0", "c=d"])
    assert shapes == {"a": (), "b:0": (0, 3), "c=d": (7,)}


@pytest.mark.parametrize(
    "text",
    [
        "x=",
        "x=1x",
        "x=1,,2",
        "x=-1x3",
        "x=1.5",
        "x=[1,2",
        "x=Nx3",
        "x=1x1,024",
        "1x2",
        "x=" + "9" * 30,
    ],
)
def test_a_malformed_shape_gets_one_line(text):
    with pytest.raises(GlowError, match=r"^--shape [^\n]*$"):
        parse_shapes([text], ["x", "y"])


@pytest.mark.parametrize(
    "options",
    [
        "--inputs b=one.npy --inputs a=zero.npy",
        "--inputs b.npy --inputs a.npy",
        "--inputs named.pb --inputs a=zero.npy",
        "--inputs test_data_set_0",
        "--inputs a.npy --inputs only_b.npz",
    ],
)
def test_tensor_files(command, options):
    onnx.save(parse("(float[2] a, float[2] b) => (y) { y = Sub(a, b) }"), "two.onnx")
    for name, array in {"zero": A, "one": B, "a": A, "b": B}.items():
        np.save(name, array)
    np.savez("only_b", b=B)
    onnx.save_tensor(onnx.numpy_helper.from_array(B, "b"), "named.pb")
    Path("test_data_set_0").mkdir()
    for name, array in {"input_0": A, "input_1": B, "output_0": A}.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(array), f"test_data_set_0/{name}.pb")
    status, output, remarks = command(f"run two.onnx {options} --json")
    assert (status, remarks) == (0, "") and json.loads(output)["y"]["values"] == (A - B).tolist()


def test_an_npy_file_takes_a_sole_output(command):
    onnx.save(parse("(float[2] a) => (y) { y = Neg(a) }"), "one.onnx")
    onnx.save(parse("(float[2] a) => (y, z) { y = Neg(a) z = Neg(y) }"), "two.onnx")
    np.save("a", A)
    assert command("run one.onnx --inputs a.npy --outputs y.npy")[0] == 0
    status, _, remarks = command("run two.onnx --inputs a.npy --outputs y.npy")
    assert status == 1 and "there are 2 outputs" in remarks
    np.testing.assert_array_equal(np.load("y.npy"), -A)


def test_the_version(command):
    assert command("--version") == (0, f"glowpy {glowpy.__version__}\n", "")


@pytest.mark.parametrize(
    ("tool", "option", "given"),
    [
        (tools.bench, "seconds", "1"),
        (tools.bench, "peers", "onnxruntime"),
        (tools.profile, "calls", 2.5),
        (tools.compare, "tolerance", None),
        (tools.info, "outputs", "y"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(tool, option, given):
    with pytest.raises(GlowError, match=f"{option} must be .* not {given!r}"):
        tool(light(), **{option: given})


def test_a_peer_is_timed_on_the_chosen_outputs():
    model = parse("(float[2] a) => (z) { y = Neg(a) z = Neg(y) }")
    found = tools.bench(model, outputs=["y"], seconds=0.01, peers=["onnxruntime"])
    assert [each.error for each in found.latencies] == [0, 0]


def test_kinds_that_numpy_files_hold_as_bytes(command):
    onnx.save(parse("(bfloat16[2] a) => (y) { y = Identity(a) }"), "half.onnx")
    np.save("data.npy", np.array([1.5, np.inf], ml_dtypes.bfloat16))
    _, output, _ = command("run half.onnx --inputs data.npy --json")
    assert json.loads(output)["y"]["values"] == [1.5, "Infinity"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info model.onnx --shape z=1x16", "unknown input 'z'"),
        ("info model.onnx --shape x=1x17", "does not fit"),
        ("info model.onnx --backend cpuu", "did you mean 'cpu'?"),
        ("run model.onnx --shape x=1x16 --shape x=2x16", "already has the shape"),
        ("run model.onnx --shape x=999999999999999x16", "too large"),
        ("run model.onnx --shape x=1x16 --inputs in.npz", "its data has (5, 16)"),
        ("run model.onnx --inputs in.npz --inputs in.npz", "given twice"),
        ("run model.onnx --inputs junk.pb", "junk.pb: this is not an ONNX tensor"),
        ("run model.onnx --inputs empty", "this folder has no"),
        ("ir model.onnx --stage loop", "did you mean 'loops'?"),
        ("ir model.onnx --after nothing", "the passes are import, "),
        ("ir model.onnx --stage loops --backend interpreter", "does not show its loops"),
        ("profile model.onnx --inputs in.npz --calls 0", "calls must be"),
        ("profile model.onnx --trace absent/t.json", "its folder does not exist"),
        ("compare model.onnx --inputs in.npz --against ort", "unknown reference 'ort'"),
        ("compare model.onnx --inputs in.npz --tolerance nan", "the tolerance must be"),
        ("compare model.onnx -o model.onnx", "would overwrite"),
        ("bench model.onnx --inputs in.npz --seconds 0", "seconds must be"),
        ("report model.onnx -o weights", "would overwrite"),
        ("build model.onnx -o copy.onnx", "a saved model is not ONNX"),
        ("build model.onnx -o empty", "this is a folder"),
        ("build model.onnx -o in.npz/m.glow", "its folder does not exist"),
        ("info cut.glow", "cut.glow: it is truncated"),
    ],
)
def test_a_mistake_gives_a_message_and_writes_nothing(command, line, message):
    onnx.save(
        light(), "model.onnx", save_as_external_data=True, location="weights", size_threshold=0
    )
    glowpy.compile("model.onnx").save("cut.glow")
    Path("cut.glow").write_bytes(Path("cut.glow").read_bytes()[:-9])
    Path("junk.pb").write_bytes(b"\xff" * 9)
    Path("empty").mkdir()
    before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
    status, output, remarks = command(line)
    assert (status, output) == (1, "")
    assert remarks.startswith("error: ") and message in remarks
    assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before


def test_build_saves_a_model_that_takes_other_shapes(command):
    onnx.save(light(), "model.onnx")
    assert command("build model.onnx --shape x=3x16") == (0, "", "Wrote model.glow.\n")
    expected = glowpy.compile("model.onnx").run(FEEDS)["y"]
    np.testing.assert_array_equal(glowpy.load("model.glow").run(FEEDS)["y"], expected)
    assert tools.info("model.glow").call.shapes == {"x": (3, 16)}
    assert command("compare model.glow --against onnxruntime")[0] == 0


@pytest.mark.parametrize("model", ["model.ir", "model.glow"])
@pytest.mark.parametrize(
    "name",
    ["run", "info", "ir", "profile", "bench --seconds 0.01 --peers none", "report", "build -o m"],
)
def test_every_command_takes_every_form_and_prints_json(command, name, model):
    Path("model.ir").write_text(str(tools.ir(light())))
    glowpy.compile(light()).save("model.glow")
    status, output, _ = command(f"{name} {model} --inputs in.npz --threads 1 --json")
    assert status == 0 and json.loads(output)


def test_clearing_the_cache_spares_other_files(command, monkeypatch, empty_cache):
    monkeypatch.setenv("GLOWPY_CACHE_DIR", "cache")
    monkeypatch.setenv("GLOWPY_PLAN_CACHE_MB", "20")
    shown = "cache: 0 kernels, 0 B of 256 MB; 0 plans, 0 B of 20 MB\n"
    assert command("cache") == (0, shown, "")
    glowpy.compile(parse("(float[12345] x) => (y) { y = Neg(x) }"))
    Path("cache/notes.kernel").write_text("mine")
    usage = json.loads(command("cache --json")[1])
    assert usage["kernels"] > 0 and usage["plans"] == 1 and usage["plan_bytes"] > 0
    assert command("cache clear")[0] == 0
    assert [path.name for path in Path("cache").iterdir()] == ["notes.kernel"]


def test_help_imports_nothing_slow():
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "glowpy", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "compare" in ended.stdout and "typer" in imported
    assert not imported & {"numpy", "numba", "llvmlite", "onnx", "rich", "jinja2"}


def test_the_commands_in_the_manual_run(command):
    root = Path(__file__).parents[2]
    Path("examples").symlink_to(root / "examples")
    block = (root / "docs" / "tools.md").read_text().partition("```sh\n")[2].partition("```")[0]
    lines = [line.removeprefix("glowpy ") for line in block.splitlines()]
    assert {line.split()[0] for line in lines} >= set(tools.__all__)
    assert [line for line in lines if command(line)[0] != 0] == []

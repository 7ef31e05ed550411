"""The plan cache spares the compiler, and whatever happens to it, never changes an answer."""

import gc
import multiprocessing
import os
import pickle
import re
import shutil
import sys
import time
from functools import partial, wraps
from pathlib import Path

import numpy as np
import onnx
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.codegen import machines
from glowpy.codegen.cache_folder import KERNELS, PLANS
from glowpy.compiler import driver
from glowpy.graph import Builder, Graph
from glowpy_backends.cpu.passes import packing
from tests.importer.models import noise, parse, reference
from tests.saving.models import assert_identical
from tests.test_extending import python

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

W, X = noise(96, 80), noise(5, 96)
PRODUCT = "(float[N,96] x) => (y) { h = MatMul(x, w)\n y = Relu(h) }"
# A branch, a size that depends on data, a sequence, a kernel of numba's and a float16.
STAGED = """(float[N,96] x, bool c) => (y, z) {
    h = If<then_branch = a() => (p) { p = MatMul(x, w) },
           else_branch = b() => (q) { t = Neg(x)\n q = MatMul(t, w) }>(c)
    r = Relu(h)
    found = NonZero(r)
    parts = SequenceConstruct(found, found)
    y = ConcatFromSequence<axis = 1>(parts)
    bounded = Tanh(h)
    s = Sinh(bounded)
    z = Cast<to = 10>(s)
}"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    return empty_cache


@pytest.fixture
def patches_stay_out_of_the_plan_cache():
    """Not these tests, each of which has a folder of its own."""


@pytest.fixture
def compiled(monkeypatch):
    """A list that grows by one whenever a stage is compiled."""
    found, lower = [], driver.lower_stage
    monkeypatch.setattr(driver, "lower_stage", lambda *given: found.append(1) or lower(*given))
    return found


@pytest.fixture(params=["read", "mapped", "mapped in parts"])
def either_way(request, monkeypatch):
    if request.param != "read":
        request.getfixturevalue("always_mapped")
    if request.param == "mapped in parts":
        monkeypatch.setattr(packing, "_LARGEST_PACKED_WHOLE", 0)
        monkeypatch.setattr(packing, "_PART_BYTES", 0)


def saved(text=PRODUCT, w=W, path="m.onnx", **options):
    onnx.save(parse(text, w=w), path, **options)
    return Path(path)


def assert_right(model, w=W):
    expected = np.maximum(X @ w, 0)
    np.testing.assert_allclose(model.run({"x": X})["y"], expected, rtol=1e-4, atol=1e-4)


def in_children(*targets):
    children = [multiprocessing.get_context("fork").Process(target=target) for target in targets]
    for child in children:
        child.start()
    for child in children:
        child.join(120)
    return [child.exitcode for child in children]


def overwrite(path, old, new):
    """In place, with its size and times kept."""
    status, data = path.stat(), path.read_bytes()
    with path.open("r+b") as file:
        file.seek(data.index(old.tobytes()))
        file.write(new.tobytes())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


WARM_START = """
import pickle, sys
import glowpy
calls, pickled = pickle.load(open("job.pickle", "rb"))
session = glowpy.InferenceSession("m.onnx")
assert [port.name for port in session.get_inputs()] == ["x", "c"]
models = [glowpy.compile("m.onnx"), glowpy.compile(open("m.onnx", "rb").read(), threads=3),
          glowpy.load("m.glow"), pickle.loads(pickled), session.model]
answers = [[model.run(feeds) for feeds in calls] for model in models]
assert models[0].memory_plan.lower_bound <= models[0].memory_plan.size
pickle.dump((answers, list(sys.modules)), open("answers.pickle", "wb"))
"""


def test_a_new_process_gives_the_same_bits_without_the_compiler(tmp_path):
    calls = [{"x": X[:n], "c": np.array(c)} for n, c in ((5, True), (2, False), (3, True))]
    model = glowpy.compile(saved(STAGED))
    expected = [model.run(feeds) for feeds in calls]
    for feeds, answer in zip(calls, expected, strict=True):
        np.testing.assert_array_equal(answer["y"], reference(parse(STAGED, w=W), feeds)["y"])
    model.save("m.glow")
    list(map(glowpy.load("m.glow").run, calls))
    KERNELS.clear()
    Path("job.pickle").write_bytes(pickle.dumps((calls, pickle.dumps(model))))
    python("-c", WARM_START, cwd=tmp_path)
    answers, modules = pickle.loads(Path("answers.pickle").read_bytes())
    for each in answers:
        list(map(assert_identical, each, expected))
    heavy = r"(glowpy\.(ir|graph|importer|compiler)|glowpy_backends|numba|onnx)(\.|$)"
    assert [name for name in modules if re.match(heavy, name)] == []


def test_what_was_never_reached_is_compiled_later_and_the_tools_compile_on_demand(compiled):
    glowpy.compile(saved(STAGED)).run({"x": X, "c": np.array(True)})
    compiled.clear()
    model = glowpy.compile("m.onnx")
    Path("m.onnx").unlink()
    model.run({"x": X[:2], "c": np.array(True)})
    assert not compiled
    feeds = {"x": X, "c": np.array(False)}
    np.testing.assert_array_equal(model.run(feeds)["y"], reference(parse(STAGED, w=W), feeds)["y"])
    assert compiled
    assert any("mat_mul" in str(function) for function in model.functions)
    assert glowpy.tools.profile(model, feeds, calls=1).instructions


def test_specialisations_are_found_by_their_guards(compiled):
    proto = parse("(float[M] a, float[N] b) => (y) { y = Add(a, b) }")
    for sizes in ([(3, 3), (4, 1), (1, 5)], [(1, 2), (6, 6), (9, 1)]):
        compiled.clear()
        model = glowpy.compile(proto)
        for a, b in ((noise(m), noise(n, seed=1)) for m, n in sizes):
            np.testing.assert_array_equal(model.run({"a": a, "b": b})["y"], a + b)
    assert not compiled


@pytest.mark.parametrize(
    ("options", "is_new"),
    [
        ({"threads": 3, "memory_limit": 10**9}, False),
        ({"backend": "interpreter"}, True),
        ({"weights": "int8"}, True),
        ({"precision": "bfloat16"}, True),
        ({"winograd": False}, True),
        ({"winograd": True}, False),
        ({"outputs": ["h"]}, True),
        ({"passes": []}, True),
    ],
)
def test_the_key_covers_the_options_that_change_the_code(options, is_new, compiled):
    glowpy.compile(saved())
    for _ in range(2):
        glowpy.compile("m.onnx", **options)
    assert len(compiled) == 1 + is_new


def test_a_user_s_pass_always_runs():
    seen = []
    for _ in range(2):
        for own in (seen.append, wraps(ir.passes.forward_copies)(lambda f: seen.append(f))):
            glowpy.compile(saved(), passes=[own])
    assert len(seen) == 4
    assert_right(glowpy.compile("m.onnx", passes=[partial(ir.passes.forward_copies)]))


def test_shapes_count_though_a_plan_for_others_is_cached():
    text = "(float[N,96] x) => (y) { h = MatMul(x, w)\n y = Softmax(h) }"
    for rows in (1, 4096):
        model = glowpy.compile(saved(text), shapes={"x": (rows, 96)})
        assert model.memory_plan.size == rows * 80 * 4


def table_lookup():
    b = ir.Builder(function := ir.Function())
    indices = b.input("i", ir.TensorType("int64", (96,)))
    table = b.constant("w", W)
    b.gather(b.output("y", table.type), table, indices)
    return function, table


@pytest.mark.posix
def test_a_source_never_comes_to_point_into_the_cache(always_mapped, cache):
    glowpy.compile(table_lookup()[0]).save("m.glow")
    PLANS.clear()
    model = glowpy.load("m.glow")
    overwrite(next(cache.glob("*.weights")), W, -W)
    time.sleep(0.02)
    os.utime(next(cache.glob("*.weights")))
    for each in (model, glowpy.load("m.glow")):
        np.testing.assert_array_equal(each.run({"i": np.arange(96)})["y"], W)


def test_a_pickle_of_an_edited_function_poisons_no_entry():
    function, table = table_lookup()
    model = glowpy.compile(function)
    table.data = -W
    pickled = pickle.dumps(model)
    PLANS.clear()
    pickle.loads(pickled)
    np.testing.assert_array_equal(
        glowpy.compile(table_lookup()[0]).run({"i": np.arange(96)})["y"], W
    )


def test_a_named_target_fits_other_processors(compiled, monkeypatch):
    monkeypatch.delenv("GLOWPY_TARGET", raising=False)
    saved()
    glowpy.compile("m.onnx")
    monkeypatch.setenv("GLOWPY_TARGET", "generic")
    glowpy.compile("m.onnx")
    assert len(compiled) == 2
    other = machines.host_machine()._replace(cpu="generic")
    monkeypatch.setattr(machines, "host_machine", lambda: other)
    assert_right(glowpy.compile("m.onnx"))
    assert len(compiled) == 2
    monkeypatch.delenv("GLOWPY_TARGET")
    glowpy.compile("m.onnx")
    assert len(compiled) == 3


def test_the_key_covers_glowpy_s_own_source(tmp_path):
    shutil.copytree(Path(glowpy.__file__).parent, "glowpy")
    script = "import glowpy, sys; glowpy.compile('m.onnx'); print('glowpy.ir' in sys.modules)"
    saved()
    assert [python("-c", script, cwd=tmp_path) for _ in range(2)] == ["True\n", "False\n"]
    with Path("glowpy/graph/passes/quantized/qdq.py").open("a") as file:
        file.write("# An edit.\n")
    assert python("-c", script, cwd=tmp_path) == "True\n"


@pytest.mark.parametrize("where", ["m.onnx", "m.data"])
def test_a_file_edited_in_place_is_another_model(where, either_way, compiled):
    saved(save_as_external_data=where == "m.data", location="m.data")
    assert_right(glowpy.compile("m.onnx"))
    for old, new in ((W, -W), (-W, W)):
        overwrite(Path(where), old, new)
        assert_right(glowpy.compile("m.onnx"), new)
    assert len(compiled) == 2


def test_the_key_covers_a_file_that_only_a_carried_output_needs():
    text = "(float[5,96] x, float[96,80] s) => (y, t) { y = Relu(x)\n t = Add(s, w) }"
    saved(text, save_as_external_data=True, location="m.data")
    glowpy.compile("m.onnx", outputs=["y"])
    for old, new in ((W, -W), (-W, W)):
        overwrite(Path("m.data"), old, new)
        model = glowpy.compile("m.onnx", outputs=["y"], carry={"t": "s"})
        model.run({"x": X}, state := model.new_state())
        np.testing.assert_array_equal(state["s"], new)


@pytest.mark.posix
def test_a_file_edited_under_a_live_model_poisons_no_entry(always_mapped):
    model, feeds = glowpy.compile(saved(STAGED)), {"x": X, "c": np.array(True)}
    overwrite(Path("m.onnx"), W, -W)
    with pytest.raises(GlowError, match="the file was overwritten"):
        model.run(feeds)
    overwrite(Path("m.onnx"), -W, W)
    expected = reference(parse(STAGED, w=W), feeds)["y"]
    for each in (model, glowpy.compile("m.onnx")):
        np.testing.assert_array_equal(each.run(feeds)["y"], expected)


def test_a_file_that_was_only_touched_is_the_same(always_mapped):
    model = glowpy.compile(saved(STAGED))
    os.utime("m.onnx", (1, 1))
    assert model.run({"x": X, "c": np.array(False)})["z"].shape == (5, 80)


def test_missing_external_data_is_reported_though_its_plan_is_cached():
    glowpy.compile(saved(save_as_external_data=True, location="m.data"))
    Path("m.data").unlink()
    with pytest.raises(GlowError, match=r"m\.data is missing"):
        glowpy.compile("m.onnx")


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "edited": lambda path: overwrite(path, (b := np.fromfile(path, np.uint8)), b ^ 64),
    "foreign": lambda path: path.write_bytes(min(set(path.parent.iterdir()) - {path}).read_bytes()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again_even_while_in_use(damage, either_way, compiled):
    expected = glowpy.compile(saved()).run({"x": X})
    assert {path.suffix for path in PLANS.sizes()} == {".index", ".plan", ".weights", ".used"}
    for path in PLANS.sizes():
        alive = glowpy.compile("m.onnx")
        time.sleep(0.02)  # A file's clock ticks.
        assert_identical(alive.run({"x": X}), expected)
        try:
            DAMAGE[damage](path)
        except PermissionError:
            assert sys.platform == "win32" and path.suffix == ".weights"  # It is in use.
        for model in (alive, glowpy.compile("m.onnx")):
            assert_identical(model.run({"x": X}), expected)
        compiled.clear()
        glowpy.compile("m.onnx")
        assert not compiled


def test_damaged_weights_that_nobody_uses_are_replaced(always_mapped, compiled):
    glowpy.compile(saved())
    gc.collect()
    (weights,) = (path for path in PLANS.sizes() if path.suffix == ".weights")
    DAMAGE["zeroed"](weights)
    for _ in range(2):
        assert_right(glowpy.compile("m.onnx"))
    assert len(compiled) == 2


def counter():
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", (5, 96)))
    total = g.state("total", np.zeros((5, 80), np.float32))
    step = g.add(total, g.mat_mul(x, g.constant("w", W)))
    g.output("y", g.insert_tensor(total, step, offsets=(0, 0)))
    return g.graph


@pytest.mark.posix
def test_state_starts_afresh_is_saved_and_outlives_damage(always_mapped, compiled):
    def assert_calls(model, count):
        np.testing.assert_allclose(model.run({"x": X})["y"], count * X @ W, rtol=1e-4, atol=1e-4)

    assert_calls(glowpy.compile(counter()), 1)
    model = glowpy.compile(counter())
    assert_calls(model, 1)
    assert len(compiled) == 1
    (weights,) = (path for path in PLANS.sizes() if path.suffix == ".weights")
    weights.write_bytes(b"")
    assert_calls(model, 2)
    assert_calls(pickle.loads(pickle.dumps(model)), 3)


@pytest.mark.parametrize("seed", ["", ", seed = 1.0"])
def test_random_operators_draw_as_they_would_without_it(seed, compiled):
    proto = parse(f"() => (y) {{ y = RandomUniform<shape = [8]{seed}>() }}")
    first, second = (glowpy.compile(proto).run({})["y"] for _ in range(2))
    assert len(compiled) == 1
    assert np.array_equal(first, second) == bool(seed)


def test_errors_keep_their_words(compiled):
    proto = parse("(int64[N] i) => (y) { [lookup] y = Gather(w, i) }", w=W)
    messages = []
    for _ in range(2):
        with pytest.raises(GlowError, match="lookup") as caught:
            glowpy.compile(proto).run({"i": [96]})
        messages.append(str(caught.value))
    assert len(compiled) == len(set(messages)) == 1


@pytest.mark.posix
def test_processes_fill_trim_and_clear_it_at_once(either_way, monkeypatch):
    def serve():
        for scale in range(1, 40):
            assert_right(glowpy.compile(parse(PRODUCT, w=W * scale / 40)), W * scale / 40)

    def clear():
        for _ in range(2000):
            PLANS.clear()

    monkeypatch.setenv("GLOWPY_PLAN_CACHE_MB", "1")
    assert in_children(serve, serve, serve, clear) == [0] * 4
    serve()
    assert 0 < sum(PLANS.sizes().values()) <= 10**6


@pytest.mark.parametrize("room", [0, 20_000, 40_000])
@pytest.mark.posix
def test_a_full_disk_only_costs_time(room, either_way, cache):
    def without_room():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        assert_right(glowpy.compile("m.onnx"))

    saved()
    assert in_children(without_room) == [0]
    assert not list(cache.glob(".*.partial"))
    assert_right(glowpy.compile("m.onnx"))


@pytest.mark.parametrize("variable", ["GLOWPY_CACHE_MB", "GLOWPY_PLAN_CACHE_MB"])
def test_a_budget_of_zero_keeps_no_plans(variable, monkeypatch):
    monkeypatch.setenv("GLOWPY_PLAN_CACHE_MB", "100")
    monkeypatch.setenv(variable, "0")
    assert_right(glowpy.compile(saved()))
    assert not PLANS.sizes()


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's /proc")
@pytest.mark.parametrize("either_way", ["mapped", "mapped in parts"], indirect=True)
@pytest.mark.posix
def test_processes_and_specialisations_map_one_copy_of_the_weights(either_way, cache):
    def serve():
        model = glowpy.compile(proto)
        for m, n in ((5, 5), (5, 1)):
            model.run({"x": X[:m], "b": np.ones((n, 80), np.float32)})
        (weights,) = cache.glob("*.weights")
        lines = [
            line for line in Path("/proc/self/maps").read_text().split("\n") if str(cache) in line
        ]
        assert {int(line.split()[4]) for line in lines} == {weights.stat().st_ino}

    proto = parse("(float[M,96] x, float[N,80] b) => (y) { h = MatMul(x, w)\n y = Add(h, b) }", w=W)
    assert in_children(serve) + in_children(serve, serve) == [0] * 3
    assert len(list(cache.glob("*.plan"))) == 2


def test_a_cache_that_is_filled_ahead_serves_without_being_written(command, compiled, cache):
    saved(STAGED)
    for name, c in (("a", True), ("b", False)):
        np.savez(name, x=X, c=c)
    status, _, remarks = command("precompile m.onnx")
    assert status == 0 and "no sample" in remarks
    assert command("precompile m.onnx a.npz b.npz")[::2] == (0, f"Stored the plans in {cache}.\n")
    before = {path: path.stat().st_ino for path in cache.iterdir()}
    compiled.clear()
    for c in (False, True):
        glowpy.compile("m.onnx").run({"x": X[:3], "c": c})
    assert not compiled
    assert before == {path: path.stat().st_ino for path in cache.iterdir()}


def test_filling_says_so_if_it_cannot(command, cache):
    cache.write_text("a file in the folder's place")
    status, _, remarks = command(f"precompile {saved()}")
    assert status == 1 and "could not be stored" in remarks

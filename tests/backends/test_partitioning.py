"""Lists of back ends, devices with memory of their own, and those that take whole functions."""

import pickle
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special

import glowpy
from glowpy import graph, ir, tools
from glowpy.graph.lowering import decompositions
from glowpy.ir import generated as ops
from glowpy.runtime import Device, python_launch
from glowpy.testing import check_backend
from tests.random_programs import RandomProgram

FUNCTIONS = {
    ops.BatchMatMul: lambda op, a, b: a @ b,
    ops.BatchedReduceAdd: lambda op, x: x.sum(op.axis),
    ops.BatchedReduceMax: lambda op, x: x.max(op.axes),
    ops.Broadcast: lambda op, x: x,
    ops.Copy: lambda op, x: x,
    ops.ElementAdd: lambda op, a, b: a + b,
    ops.ElementCmpLT: lambda op, a, b: a < b,
    ops.ElementDiv: lambda op, a, b: a / b,
    ops.ElementErf: lambda op, x: special.erf(x),
    ops.ElementExp: lambda op, x: np.exp(x),
    ops.ElementLog: lambda op, x: np.log(x),
    ops.ElementMax: lambda op, a, b: np.maximum(a, b),
    ops.ElementMin: lambda op, a, b: np.minimum(a, b),
    ops.ElementMul: lambda op, a, b: a * b,
    ops.ElementSelect: lambda op, *operands: np.where(*operands),
    ops.ElementSqrt: lambda op, x: np.sqrt(x),
    ops.ElementSub: lambda op, a, b: a - b,
    ops.Splat: lambda op: op.value,
    ops.Tanh: lambda op, x: np.tanh(x),
}


def in_numpy(op):
    @np.errstate(all="ignore")
    def run(dest, *inputs):
        dest[...] = FUNCTIONS[type(op)](op, *inputs)

    return run


class Host:
    def __init__(self, classes=tuple(FUNCTIONS)):
        self.classes, self.calls = classes, Counter()

    def supports(self, op):
        kinds = {str(value.type.kind) for value in op.operands}
        return isinstance(op, self.classes) and kinds <= {"float32", "float64", "bool"}

    def launches(self, op):
        return [python_launch(op, in_numpy(op))]


class Remote:
    """A tensor that numpy cannot take for an array."""

    def __init__(self, array):
        self.array = array

    def reshape(self, shape):
        return Remote(self.array.reshape(shape))


class Accelerator(Host, Device):
    def allocate(self, shape, dtype):
        self.calls["allocate"] += 1
        return Remote(np.full(shape, 77, dtype))

    def upload(self, tensor, array):
        self.calls["upload"] += 1
        tensor.array[...] = array

    def download(self, array, tensor):
        self.calls["download"] += 1
        array[...] = tensor.array

    def kernel(self, op):
        return lambda *tensors: in_numpy(op)(*(each.array for each in tensors))


class Engine(Device):
    """Takes whole partitions, and hands them to the interpreter."""

    def __init__(self, classes=(ir.Instruction,)):
        self.classes, self.functions = classes, []

    def supports(self, op):
        return isinstance(op, self.classes)

    def compile(self, function):
        self.functions.append(function)
        model, names = glowpy.compile(function, "interpreter"), [v.name for v in function.inputs]

        def run(*arrays):
            outputs = model.run(dict(zip(names, arrays, strict=False))).values()
            for array, output in zip(arrays[len(names) :], outputs, strict=True):
                array[...] = output

        return run


W = np.random.default_rng(0).normal(size=(4, 4)).astype("f")


def network():
    """A residual passes over an instruction that only the built-in back ends have."""
    g = graph.Builder(graph.Graph())
    x, w = g.input("x", ir.TensorType("float32", ("n", 4))), g.constant("w", W)
    hidden = g.relu(g.mat_mul(x, w))
    g.output("y", g.element_add(g.mat_mul(g.element_sin(hidden), w), hidden))
    return g.graph


def assert_right(model, rows):
    x = np.random.default_rng(rows).normal(size=(rows, 4)).astype("f")
    hidden = (x @ W).clip(0)
    np.testing.assert_allclose(model.run({"x": x})["y"], np.sin(hidden) @ W + hidden, atol=1e-5)


def test_only_the_borders_are_copied_and_constants_once(checked):
    model = glowpy.compile(network(), [device := Accelerator(), "cpu"])
    assert device.calls == {"allocate": 1, "upload": 1}
    assert_right(model, 3)
    device.calls.clear()
    assert_right(model, 3)
    assert device.calls == {"upload": 2, "download": 2}
    assert_right(model, 0)
    assert_right(model, 50)
    assert {b.name for p in model.memory_plan.placements for b in p.buffers}.isdisjoint(
        value.name for value in model.ir.placement.buffers
    )


def test_the_text_shows_the_partition_and_runs_anywhere():
    text = str(tools.ir(network(), backend=[Accelerator(), "cpu"]))
    visit = ["# copied to Accelerator", "# on Accelerator", "# copied from Accelerator"]
    assert [line.strip() for line in text.splitlines() if "#" in line] == [
        *visit,
        "# on cpu",
        *visit,
    ]
    assert_right(glowpy.compile(ir.parse(text)), 3)
    assert "kernel cpu_elementwise" in str(
        tools.ir(network(), backend=[Host(), "cpu"], stage="loops")
    )


def test_a_product_is_taken_out_of_a_layer_but_an_addition_is_not():
    g = graph.Builder(graph.Graph())
    x = g.input("x", ir.TensorType("float32", (4, 4)))
    g.output("y", g.fully_connected(x, g.constant("w", W), g.constant("b", W[0])))
    for supported, is_split in ((ops.BatchMatMul, True), (ops.ElementAdd, False)):
        model = glowpy.compile(g.graph, [Accelerator((supported,)), "cpu"])
        assert ("# on Accelerator" in str(model.ir)) == is_split
        np.testing.assert_allclose(model.run({"x": W})["y"], W @ W + W[0], atol=1e-5)


def test_no_back_end_lowers_another_s_instruction():
    b = ir.Builder(function := ir.Function())
    x = b.input("x", ir.TensorType("float32", (1, 1, 2, 2)))
    b.max_pool(b.output("y", x.type.with_shape((1, 1, 1, 1))), x, kernels=(2, 2), layout="NCHW")
    model = glowpy.compile(function, [engine := Engine(), "cpu"])
    assert [op.layout.name for op in engine.functions[0]] == ["NCHW"]
    assert model.run({"x": [[[[1, 4], [3, 2]]]]})["y"].item() == 4


def test_threads_call_a_device_at_once():
    model = glowpy.compile(network(), [Accelerator(), "cpu"])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: assert_right(model, rows % 7), range(200)))


def test_a_model_with_a_device_pickles():
    model = pickle.loads(pickle.dumps(glowpy.compile(network(), [Accelerator(), "cpu"])))
    assert_right(model, 2)
    assert tools.info(model).unsupported == []


def test_a_device_takes_whole_partitions():
    assert_right(glowpy.compile(network(), engine := Engine()), 5)
    assert len(engine.functions) == 1
    engine = Engine((ops.MatMul, ops.Relu, ops.ElementAdd))
    assert_right(glowpy.compile(network(), [engine, "cpu"]), 5)
    assert [(len(f.inputs), len(f.outputs)) for f in engine.functions] == [(1, 1), (2, 1)]


def test_a_partition_is_told_the_sizes_that_its_inputs_do_not_show():
    g = graph.Builder(graph.Graph())
    x = g.input("x", ir.TensorType("float32", ("n",)))
    twice = g.concat([x, x], axis=0)
    g.output("y", g.element_add(twice, g.full_like(twice, ir.symbol("n"))))
    model = glowpy.compile(g.graph, [Engine((ops.ElementAdd, ops.Splat)), "cpu"])
    assert model.run({"x": [1, 2]})["y"].tolist() == [3, 4, 3, 4]


def test_a_state_that_a_device_updates_lasts():
    g = graph.Builder(graph.Graph())
    x, rows = g.input("x", ir.TensorType("float32", (1,))), g.constant("rows", [[1]])
    g.output("y", g.scatter_data(g.state("sums", np.zeros(2, "f")), rows, x, cumulative=True))
    model = glowpy.compile(g.graph, Engine())
    assert [model.run({"x": [2]})["y"].tolist() for _ in range(2)] == [[0, 2], [0, 4]]


@pytest.mark.parametrize("seed", range(12))
def test_views_and_reuse_survive_any_partition(seed, checked):
    program, choices = RandomProgram(seed, length=60, pool=2 + seed % 5), random.Random(seed)
    used = sorted({type(op) for op in program.function}, key=str)
    first, second, third = (tuple(choices.sample(list(FUNCTIONS), 9)) for _ in range(3))
    backends = [Accelerator(first), Engine(tuple(choices.sample(used, 4))), Host(second)]
    model = glowpy.compile(program.function, [*backends, Accelerator(third), "cpu"], passes=[])
    for name, array in model.run(program.feeds).items():
        np.testing.assert_allclose(array, program.expected[name], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("op", decompositions._RULES, ids=lambda op: op.__name__)
def test_a_decomposition_gives_the_instruction_s_answers(op):
    ran = check_backend(Accelerator(), [op.__name__])
    assert any(has_run for name, has_run in ran.items() if name.endswith("float32"))


def test_the_cases_find_a_wrong_kernel(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, ops.ElementSub, lambda op, a, b: b - a)
    with pytest.raises(glowpy.GlowError, match="ElementSub-float32: Not equal"):
        check_backend(Host(), ["ElementAdd", "ElementSub"])
    with pytest.raises(glowpy.GlowError, match="declined every case"):
        check_backend(Host(), ["TopK"])


def test_all_that_is_unsupported_is_listed():
    lacking = tools.info(network(), backend=Host((ops.ElementAdd,))).unsupported
    assert [line.split()[0] for line in lacking] == ["mat_mul", "relu", "element_sin"]
    assert "not supported by Host" in lacking[0]


class Unfinished(Device):
    def supports(self, op):
        return True


class Forgetful(Unfinished):
    def kernel(self, op):
        pass


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ([], "is empty"),
        (Host, "write Host"),
        (3, "3 is no back end"),
        (["cpu", "gpu"], "unknown back end 'gpu'"),
        ("json:Absent", "cannot make the back end"),
        (Device(), "no method `supports`"),
        (Unfinished(), "neither `kernel` nor `compile`"),
        (Forgetful(), "gave None"),
    ],
)
def test_a_wrong_back_end_is_named(given, problem):
    with pytest.raises(glowpy.GlowError, match=problem):
        glowpy.compile(network(), given)

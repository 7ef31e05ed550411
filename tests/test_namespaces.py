"""Users' instructions that share a name with glowpy's or with each other's.

A definition lasts as long as its process, so each test runs in processes of its own.
"""

import textwrap

import pytest

from tests.instrgen.users import module_text
from tests.test_extending import python

SPEC = """
- name: {name}
  doc: {doc}
  operands: {{Dest: Out, Src: In}}
  data_parallel: true
  checks: [same_type Dest Src]
"""
# The instruction multiplies by a factor, so that an answer tells whose it was.
RULES = """
from glowpy import training
from glowpy.importer import imports
from glowpy_backends import cpu, interpreter
from {module} import {name}

@interpreter.kernel({name})
def kernel(dest, src):
    for i in range(dest.size):
        dest[i] = src[i] * {factor}

cpu.body({name})(lambda op, x: x * {factor}.0)
imports("{module}.{name}")(lambda g, x: g.{mnemonic}(x))
training.gradient({name})(lambda g, node, grad: [g.{mnemonic}(grad)])

def layer(g, x):
    return g.{mnemonic}(x)
"""
PRELUDE = """
import importlib, pickle, sys
import numpy as np, onnx.parser, pytest, glowpy
from glowpy import GlowError, graph, ir, training

VECTOR = ir.TensorType("float32", (2,))

def started():
    g = graph.Builder(graph.Graph())
    return g, g.input("x", VECTOR)

def answers(model):
    return {name: array.tolist() for name, array in model.run({"x": [-1, 2]}).items()}

def text_with(mnemonic):
    lines = "%x = input f32<2>", "%y = output f32<2>", f"{mnemonic} out %y, %x"
    return "glowpy_ir 1\\nfunction f {\\n" + "\\n".join(lines) + "\\n}"

def parsed(mnemonic):
    return type(ir.parse(text_with(mnemonic)).instructions[0])

def onnx_model(**operators):
    domains = {operator.rpartition(".")[0] for operator in operators.values()} | {""}
    opsets = ", ".join(f'"{domain}": {1 if domain else 17}' for domain in domains)
    outputs = ", ".join(f"float[2] {name}" for name in operators)
    nodes = " ".join(f"{name} = {operator}(x)" for name, operator in operators.items())
    header = f"<ir_version: 8, opset_import: [{opsets}]>"
    return onnx.parser.parse_model(f"{header} g (float[2] x) => ({outputs}) {{ {nodes} }}")

def check_everywhere(source, expected):
    for backend in ("interpreter", "cpu"):
        model = glowpy.compile(source, backend)
        model.save("model.glow")
        text = model.ir.dump(constants=True)
        assert ir.parse(text).dump(constants=True) == text
        copies = glowpy.load("model.glow"), pickle.loads(pickle.dumps(model))
        for each in (model, *copies, glowpy.compile(ir.parse(text), backend)):
            assert answers(each) == expected, (backend, answers(each))
"""
# What a later release would add: an instruction, and an importer that builds it.
FUTURE = """
def add_built_in():
    future = {"__name__": "glowpy.ir.generated.future"}
    for path in ("future_ops.py", "future_ops_rules.py"):
        exec(open(path).read().replace("from future_ops import Rope", ""), future)
    return future["Rope"]
"""


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(textwrap.dedent(text))

    def define(self, module, name="Rope", factor=3, mnemonic=None, doc="Scale Src."):
        """Writes the generated module, and its rules beside it as `{module}_rules`."""
        path, mnemonic = module.replace(".", "/"), mnemonic or name.lower()
        spec = SPEC.format(name=name, doc=doc) + f"  mnemonic: {mnemonic}\n"
        self.write(f"{path}.py", module_text(spec))
        rules = RULES.format(module=module, name=name, mnemonic=mnemonic, factor=factor)
        self.write(f"{path}_rules.py", rules)

    def run(self, text):
        python("-c", PRELUDE + FUTURE + textwrap.dedent(text), cwd=self.folder)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_user_s_relu_is_theirs_and_glowpy_s_stays_its_own(project):
    project.define("mine", "Relu")
    project.run("""
        import mine, mine_rules
        from glowpy.ir.generated import Relu

        assert ir.INSTRUCTIONS["Relu"] is mine.Relu and ir.INSTRUCTIONS["glowpy.Relu"] is Relu
        assert {Relu, mine.Relu} <= set(ir.INSTRUCTIONS.values())
        assert (parsed("relu"), parsed("mine.relu")) == (Relu, mine.Relu)
        b = ir.Builder(ir.Function())
        assert type(b.relu(b.output("y", VECTOR), b.input("x", VECTOR))) is mine.Relu
        assert str(b.function).startswith("glowpy_ir 2\\n# mine.relu is from mine ")

        expected = {"theirs": [-3, 6], "ours": [0, 2]}
        g, x = started()
        g.output("theirs", g.relu(x))
        g.output("ours", g[Relu](x))
        check_everywhere(g.graph, expected)
        check_everywhere(onnx_model(theirs="mine.Relu", ours="Relu"), expected)
    """)


@pytest.mark.parametrize("order", ["Rope = add_built_in(); {}", "{}; Rope = add_built_in()"])
def test_a_later_built_in_changes_nothing_for_the_user(project, order):
    """A back end's instructions are defined on demand, so either may come first."""
    project.define("mine")
    project.define("future_ops", factor=5)
    project.run(f"""
        {order.format("import mine, mine_rules")}

        assert ir.INSTRUCTIONS["Rope"] is parsed("rope") is mine.Rope
        assert ir.INSTRUCTIONS["glowpy.Rope"] is parsed("glowpy.rope") is Rope
        assert str(ir.parse(text_with("rope"))).startswith("glowpy_ir 1")

        expected = dict(theirs=[-3, 6], ours=[-5, 10])
        g, x = started()
        g.output("theirs", g.rope(x))
        g.output("ours", g["glowpy.rope"](x))
        check_everywhere(g.graph, expected)
        check_everywhere(onnx_model(theirs="mine.Rope", ours="future_ops.Rope"), expected)

        g, x = started()
        loss = g.batched_reduce_add(g.add(g.rope(x), g[Rope](x)), axis=0)
        g.output("grad", *training.gradients(g.graph, loss, [x]))
        assert answers(glowpy.compile(g.graph, "interpreter")) == dict(grad=[8, 8])
    """)


def test_a_later_built_in_never_stands_in_for_a_module_that_is_not_imported(project):
    project.define("future_ops")
    project.run("""
        Rope = add_built_in()
        with pytest.raises(GlowError, match=r"(?s)module is not imported.*glowpy\\.rope"):
            parsed("rope")
        g, x = started()
        g.rope(x)
        assert type(g.graph.nodes[0]) is ir.INSTRUCTIONS["Rope"] is Rope
    """)


def test_an_installed_package_hides_a_later_built_in_without_being_imported(project):
    project.define("mine")
    project.define("future_ops")
    project.write("mine-1.0.dist-info/METADATA", "Name: mine\nVersion: 1.0\n")
    project.write("mine-1.0.dist-info/entry_points.txt", "[glowpy.instructions]\nmine = mine\n")
    for found in ("parsed('rope')", "ir.INSTRUCTIONS['Rope']", "built()"):
        project.run(f"""
            def built():
                g, x = started()
                g.rope(x)
                return type(g.graph.nodes[0])

            add_built_in()
            assert {found}.__module__ == "mine"
        """)


def test_glowpy_builds_its_own_when_users_have_taken_every_name(project):
    """Each of the user's methods fails, so no importer, pass, rule or back end may call one."""
    project.run("""
        from glowpy.importer.onnx.builder import OnnxBuilder
        from glowpy.quantization import quantize

        source = onnx.parser.parse_model('''
            <ir_version: 8, opset_import: ["": 17]>
            g (float[1, 2] x) => (float[1, 2] y) <float[2, 2] w = {1, 2, 3, 5}> {
                h = Gemm(x, w)  r = Relu(h)  y = Softmax(r)
            }
        ''')
        feeds = {"x": np.float32([[0.5, 0]])}
        list(ir.INSTRUCTIONS)

        def theirs(*arguments, **members):
            raise AssertionError("a user's method was called")

        for builder, names in ((ir.Builder, dir(ir.Builder)), (graph.Builder, dir(OnnxBuilder))):
            taken = [name for name in (*names, "env", "origin") if not name.startswith("_")]
            builder.extend(type("Methods", (), dict.fromkeys(taken, theirs)))

        expected = np.exp([0.5, 1]) / np.exp([0.5, 1]).sum()
        for model in (source, quantize(source, [feeds])):
            (found,) = glowpy.compile(model).run(feeds)["y"]
            np.testing.assert_allclose(found, expected, atol=0.02)  # A few 8-bit steps.

        g = graph.Builder(graph.Graph())
        x = g["glowpy.input"]("x", VECTOR)
        g["glowpy.output"]("y", g["glowpy.relu"](x))
        loss = training.SquaredError("y")(g)
        (grad,) = training.gradients(g.graph, loss, [x])
        g["glowpy.output"]("grad", grad)
        found = glowpy.compile(g.graph).run({"x": [-1, 2], "targets": [0, 5]})
        assert found["grad"].tolist() == [0, -3]
        with pytest.raises(AssertionError, match="a user's method"):
            g.relu(x)
    """)


@pytest.mark.parametrize("mnemonic", ["add", "cast", "env"])
def test_a_user_s_instruction_hides_what_glowpy_s_builders_have(project, mnemonic):
    """`cast` is a method of the importer's builder alone, and `env` an attribute of it."""
    project.define("mine", mnemonic=mnemonic)
    project.run(f"""
        import mine
        from glowpy_backends import interpreter

        @interpreter.expands(ir.INSTRUCTIONS["Tanh"])
        def theirs(g, op):
            return g.{mnemonic}(op.src)

        import mine_rules

        source = onnx_model(imported="mine.Rope", expanded="Tanh", ours="Softsign")
        found = answers(glowpy.compile(source, "interpreter"))
        assert found.pop("ours") == pytest.approx([-1 / 2, 2 / 3])
        assert found == dict(imported=[-3, 6], expanded=[-3, 6])
    """)


def test_two_packages_each_mean_their_own(project):
    project.define("a.ops")
    project.define("b.ops", factor=5)
    project.run("""
        import a.ops_rules, b.ops_rules

        expected = {"a": [-3, 6], "b": [-5, 10]}
        g, x = started()
        g.output("a", a.ops_rules.layer(g, x))
        g.output("b", g[b.ops.Rope](x))
        check_everywhere(g.graph, expected)
        check_everywhere(onnx_model(a="a.ops.Rope", b="b.ops.Rope"), expected)

        assert ir.INSTRUCTIONS["b.ops.Rope"] is parsed("b.ops.rope") is b.ops.Rope
        assert "Rope" in ir.INSTRUCTIONS and "c.Rope" not in ir.INSTRUCTIONS
        for use in (lambda: g.rope(x), lambda: ir.INSTRUCTIONS["Rope"], lambda: parsed("rope")):
            with pytest.raises(GlowError, match=r"(?is)ambiguous.*a\\.ops\\.rope.*b\\.ops\\.rope"):
                use()
        with pytest.raises(GlowError, match="no method 'c.rope'"):
            g["c.rope"]
    """)


def test_cpu_does_not_reuse_a_built_in_s_schedule_for_a_user_s_instruction(project):
    project.define("mine", "SoftMax", mnemonic="soft_max")
    project.run("""
        import mine
        from glowpy_backends import interpreter

        @interpreter.kernel(mine.SoftMax)
        def kernel(dest, src):
            for i in range(dest.size):
                dest[i] = src[i] * 3

        g, x = started()
        g.output("ours", g["glowpy.soft_max"](x))
        g.output("theirs", g.soft_max(x))
        found = answers(glowpy.compile(g.graph, "cpu"))
        assert found["theirs"] == [-3, 6] and sum(found["ours"]) == pytest.approx(1)
    """)


def saving(definition):
    return f"""
        {definition}
        from glowpy_backends import interpreter

        interpreter.expands(ir.INSTRUCTIONS["Rope"])(lambda g, op: g.element_neg(op.src))
        g, x = started()
        g.output("y", g.rope(x))
        glowpy.compile(g.graph, "interpreter").save("model.glow")
    """


def loading(definition, refusal=None):
    return f"""
        {definition}
        from glowpy_backends import interpreter

        for op in ir.INSTRUCTIONS.with_mnemonic("rope").values():
            interpreter.expands(op)(lambda g, op: g.element_neg(op.src))
        if {refusal!r}:
            with pytest.raises(GlowError, match={refusal!r}):
                glowpy.load("model.glow")
        else:
            assert answers(glowpy.load("model.glow")) == dict(y=[1, -2])
    """


@pytest.mark.parametrize(
    ("written", "read", "refusal"),
    [
        ("import a.ops", "import b.ops, a.ops", None),
        ("import a.ops", "import vendor.a.ops", None),
        ("import vendor.a.ops", "import a.ops", None),
        ("import a.ops", "import b.ops; sys.modules['a.ops'] = b.ops", None),
        ("exec(open('a/ops.py').read())", "import a.ops", None),
        ("import a.ops", "exec(open('a/ops.py').read())", None),
        ("import a.ops", "pass", "import a.ops first"),
        ("import a.ops", "import b.ops", "import a.ops first"),
        ("import ops", "import a.ops", "import ops first"),
        ("exec(open('ops.py').read())", "exec(open('a/ops.py').read())", "as the script did"),
    ],
)
def test_a_saved_model_loads_with_its_own_instruction_only(
    project, written, read, refusal, monkeypatch
):
    monkeypatch.setenv("GLOWPY_PLAN_CACHE_MB", "0")  # The cases save the very same file.
    for module in ("a.ops", "b.ops", "vendor.a.ops"):
        project.define(module)
    project.define("ops", doc="Something else.")
    project.run(saving(written))
    project.run(loading(read, refusal))


def test_a_reloaded_module_replaces_its_instruction(project):
    project.define("mine", "Relu")
    project.run("""
        import mine

        first = mine.Relu
        importlib.reload(mine)
        g, x = started()
        g.relu(x)
        assert type(g.graph.nodes[0]) is parsed("mine.relu") is mine.Relu is not first
        assert ir.INSTRUCTIONS["Relu"] is mine.Relu
    """)


def test_a_spec_may_take_the_names_of_built_in_enums(project):
    spec = """
        enums: {ScatterReduction: [Mine]}
        instructions:
          - name: FusedActivation
            doc: Named like a built-in enum.
            operands: {Dest: Out}
            members: {How: ScatterReduction = Mine}
    """
    project.write("mine.py", module_text(textwrap.dedent(spec)))
    project.run("""
        import mine

        b = ir.Builder(ir.Function())
        op = b.fused_activation(b.output("y", VECTOR))
        assert type(op) is mine.FusedActivation and op.how is mine.ScatterReduction.Mine
    """)

import ast
import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import glowpy
from glowpy import GlowError, graph, ir
from glowpy_backends.interpreter import kernel
from instrgen.generate import builtin_specs, project_files
from tests.instrgen.users import SAMPLE, imported, module_text, sample_module

CONFINE = """\
- name: Confine
  doc: Limit each element of Src to [Min, Max].
  operands: {Dest: Out, Src: In}
  members: {Min: float, Max: float}
  inplace: [[Dest, Src]]
  data_parallel: true
  checks: [same_shape Dest Src, same_elem_kind Dest Src]
"""
DOCS = [
    'Ends with a "quote"',
    '"Starts" with one.',
    'Has """ and """" and \'\'\' inside.',
    r"A path C:\new\table, a \N{name} and a last \\",
    "Ends with a backslash \\",
    'A backslash before quotes \\""".',
    "Braces {{ x }} and {% raw %} and 100%s.",
    "Größe, 日本語, a bell \a and a null \0.",
    "A long line that goes on. " * 9 + '"Done"',
    "Two paragraphs.\nThe second.",
]
VECTOR = ir.TensorType("float32", ("n",))


def documented(docs):
    entries = (
        {"name": f"Told{i}", "doc": doc, "operands": {"Dest": "Out"}} for i, doc in enumerate(docs)
    )
    return json.dumps(list(entries), ensure_ascii=False)


def with_default(text):
    members = {"Label": {"type": "str", "default": text}}
    entry = {"name": "Labelled", "doc": "Has a label.", "operands": {"Dest": "Out"}}
    return json.dumps([entry | {"members": members}], ensure_ascii=False)


@pytest.fixture(scope="module")
def confine():
    op = imported("confine_ops", CONFINE).Confine

    @kernel(op)
    def confine_kernel(dest, src, min, max):
        for i in range(dest.size):
            dest[i] = min if src[i] < min else max if src[i] > max else src[i]

    return op


def confining(result_type=VECTOR):
    b = ir.Builder(ir.Function())
    x, y = b.input("x", VECTOR), b.output("y", result_type)
    b.confine(y, x, min=-1, max=2)
    b.confine(y, y, min=0, max=5)
    return b.function


def test_importing_registers_the_class(confine):
    assert ir.INSTRUCTIONS["Confine"] is confine
    assert confine.operand_names == ("Dest", "Src")
    assert confine.data_parallel
    assert confine.inplace_pairs == (("Dest", "Src"),)


def test_it_prints_parses_and_runs(confine, backend):
    text = str(confining())
    assert "confine out %y, %x min=-1.0 max=2.0\n" in text
    assert str(ir.parse(text)) == text
    x = np.array([-3, 0.5, 7], np.float32)
    assert glowpy.compile(ir.parse(text), backend).run({"x": x})["y"].tolist() == [0, 0.5, 2]


@pytest.mark.parametrize("wrong", [VECTOR.with_kind("int32"), VECTOR.with_shape(("n", 1))], ids=str)
def test_its_checks_are_verified(confine, wrong):
    with pytest.raises(GlowError, match="confine out %y, %x"):
        confining(wrong).verify()


def test_the_graph_builder_types_its_result(confine):
    g = graph.Builder(graph.Graph())
    assert g.confine(g.input("x", VECTOR), min=0, max=1).type == VECTOR


def test_scratch_is_sized_by_the_rule_and_held_to_it():
    sample_module()
    b = ir.Builder(ir.Function())
    op = b.sample_ruled(b.output("y", VECTOR), b.input("x", VECTOR))
    assert op.work.type == VECTOR.with_shape((2, "n"))
    b.function.verify()
    as_many_bytes = ir.Value("work", ir.TensorType("float64", (1, "n")))
    with pytest.raises(GlowError, match="its kind must be float32"):
        op.clone(work=as_many_bytes).verify()


@pytest.mark.parametrize(
    ("name", "rule", "message"),
    [
        ("LostModule", "no_such_module:rule", "cannot find the shape rule no_such_module:rule"),
        ("LostRule", "tests.instrgen.users:absent", "cannot find the shape rule"),
        ("Miscounted", "tests.instrgen.users:twice_the_room", "a TensorType for each result"),
    ],
)
def test_a_faulty_shape_rule_is_named(name, rule, message):
    spec = f"- {{name: {name}, doc: x, operands: {{Dest: Out, Src: In}}, shape_rule: '{rule}'}}"
    op = getattr(imported(name, spec), name)(ir.Value("y", VECTOR), ir.Value("x", VECTOR))
    with pytest.raises(GlowError, match=message):
        op.verify()


@pytest.mark.parametrize("doc", DOCS)
def test_doc_text_stays_text(doc):
    tree = ast.parse(module_text(documented([doc])))
    op = next(node for node in tree.body if isinstance(node, ast.ClassDef))
    assert ast.get_docstring(op).split() == doc.split()


@pytest.mark.parametrize("text", DOCS)
def test_a_default_stays_text(text):
    tree = ast.parse(module_text(with_default(text)))
    defaults = [k.value for k in ast.walk(tree) if getattr(k, "arg", None) == "default"]
    assert [ast.literal_eval(default) for default in defaults] == [text]


def test_builder_methods_have_the_declared_parameters():
    sample_module()
    parameters = inspect.signature(ir.Builder.sample_mix).parameters
    assert list(parameters) == ["self", "dest", "lhs", "rhs", "weight", "switch", "name"]
    assert parameters["weight"].default == 1000.0
    assert not hasattr(graph.Builder, "sample_probe")


@pytest.mark.parametrize("command", [["check"], ["format", "--diff"]], ids=lambda c: c[0])
def test_generated_modules_are_clean(tmp_path, command):
    specs = [CONFINE, SAMPLE.read_text(), documented(DOCS), *map(with_default, DOCS[:8])]
    for number, spec in enumerate(specs):
        (tmp_path / f"ops{number}.py").write_text(module_text(spec), encoding="utf-8")
    root = Path(__file__).parents[2]
    ruff = [sys.executable, "-m", "ruff", *command, "--no-cache", "--config", "pyproject.toml"]
    done = subprocess.run([*ruff, tmp_path], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("spec", [s for s in builtin_specs() if s.enums], ids=lambda s: s.family)
def test_the_enums_of_a_spec_are_exported_and_documented(spec):
    page = next(text for path, text in project_files().items() if path.suffix == ".md")
    for enum in spec.enums:
        exported = getattr(ir.generated, enum.name)
        assert enum.name in ir.generated.__all__
        assert exported.__module__ == f"glowpy.ir.generated.{spec.family}"
        assert f"| {enum.name} | {', '.join(exported.__members__)} |" in page


def test_the_graph_builder_knows_an_enum_of_one_family():
    parameter = inspect.signature(graph.Builder.scatter_elements).parameters["reduction"]
    assert parameter.default is ir.generated.ScatterReduction.NONE


def test_an_extension_may_use_an_enum_of_one_family():
    spec = CONFINE.replace("Confine", "Combine").replace("Min: float", "How: ScatterReduction")
    assert imported("combine_ops", spec).ScatterReduction is ir.generated.ScatterReduction

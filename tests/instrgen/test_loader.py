import codecs
import math
from dataclasses import replace

import pytest

from glowpy import GlowError
from glowpy.ir.checks import Check
from glowpy.ir.fields import Role
from instrgen import loader
from instrgen.generate import load_extension
from instrgen.model import snake_case

SPEC = """\
version: 1
instructions:
  - name: Limit
    doc: >
      Limit each element
      of Src.

      That is all.
    operands: {Dest: Out, Src: In}
    members:
      Low: float = 0
    inplace: [[Dest, Src]]
    data_parallel: true
    checks: [same_shape Dest Src, same_elem_kind Dest Src]
"""


@pytest.fixture
def load(tmp_path):
    def load_text(content):
        path = tmp_path / "ops.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_extension(path)

    return load_text


def test_an_entry_loads_whole(load):
    (op,) = load(SPEC).instructions
    assert (op.name, op.mnemonic) == ("Limit", "limit")
    assert op.doc == "Limit each element of Src.\nThat is all."
    assert [(o.name, o.role) for o in op.operands] == [("Dest", Role.OUT), ("Src", Role.IN)]
    assert [(m.name, m.type, m.default) for m in op.members] == [("Low", "float", 0.0)]
    assert (op.inplace, op.traits, op.given) == ((("Dest", "Src"),), ("data_parallel",), ())
    assert op.checks[0] == Check("same_shape", ("Dest", "Src"))
    assert op.where.endswith("ops.yaml:3")


def test_a_result_that_the_checks_leave_open_must_be_given(load):
    (op,) = load(SPEC.replace(", same_elem_kind Dest Src", "")).instructions
    assert op.given == ("Dest",)


AS_SAVED = {
    "crlf": SPEC.replace("\n", "\r\n"),
    "cr": SPEC.replace("\n", "\r"),
    "bom": codecs.BOM_UTF8 + SPEC.encode(),
    "utf-16": SPEC.encode("utf-16"),
    "trailing spaces": SPEC.replace("\n", "  \n"),
    "trailing tabs": SPEC.replace("\n", "\t\n"),
    "comments": "# é\n\n" + SPEC.replace("true\n", "true  # why\n\n  # more\n"),
    "document markers": f"---\n{SPEC}...\n",
    "no last line end": SPEC.rstrip(),
    "only the list": SPEC.partition("instructions:\n")[2],
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_files_load_as_people_save_them(load, content):
    (expected,), (op,) = load(SPEC).instructions, load(content).instructions
    assert replace(op, where=expected.where) == expected


@pytest.mark.parametrize(
    ("declared", "default"),
    [
        ("float = 1e3", 1000.0),
        ("float = -.inf", -math.inf),
        ("int = 010", 10),
        ("str = On", "On"),
        ("str = No", "No"),
        ("str = 1e3", "1e3"),
        ("str = null", "null"),
        ('str = ""', ""),
        ("bool = False", False),
        ("list[float] = [1e3, 2]", (1000.0, 2.0)),
        ("{type: str, default: No}", "No"),
        ("PoolingMode = MAX", "MAX"),
    ],
)
def test_the_declared_type_says_what_a_default_means(load, declared, default):
    (member,) = load(SPEC.replace("float = 0", declared)).instructions[0].members
    assert (type(member.default), member.default) == (type(default), default)


def test_on_and_no_are_names(load):
    (op,) = load(SPEC.replace("Src", "On").replace("Low", "No")).instructions
    assert (op.operands[1].name, op.members[0].name) == ("On", "No")


OPERANDS = "{Dest: Out, Src: In}"
MISTAKES = [
    # The text, what it becomes, the line at fault, and what the message says.
    ("inplace:", "inplce:", 12, "did you mean 'inplace'"),
    ("instructions:", "instruction:", 2, "did you mean 'instructions'"),
    ("Src: In", "Src: in", 9, "did you mean 'In'"),
    ("Src: In", "Src: In optinal", 9, "did you mean 'optional'"),
    ("Src: In", "Src: ", 9, "unknown operand role"),
    ("float = 0", "flaot", 11, "did you mean 'float'"),
    ("float = 0", "PoolingMode = MAXX", 11, "did you mean 'MAX'"),
    ("float = 0", "{type: int, defualt: 1}", 11, "did you mean 'default'"),
    ("[[Dest, Src]]", "[[Dest, Srcs]]", 12, "did you mean 'Src'"),
    ("same_shape", "sameshape", 14, "did you mean 'same_shape'"),
    ("same_shape Dest", "same_shape Dst", 14, "did you mean 'Dest'"),
    ("same_shape Dest Src", "elem_kind Src flot32", 14, "did you mean 'float32'"),
    ("data_parallel: true", "shape_rule: matrix.matmul", 13, "did you mean 'matrix.mat_mul'"),
    ("data_parallel: true", "given: [Src]", 13, "unknown Out operand 'Src'"),
    ("data_parallel: true", "doc: Again.", 13, "duplicate key 'doc', first given on line 4"),
    ("Src: In", "Src: In, Src: In", 9, "duplicate key 'Src'"),
    ("Low:", "SRC:", 11, "duplicate name 'SRC', first used on line 9"),
    ("name: Limit", "name: My Limit", 3, "cannot be a name"),
    ("name: Limit", "name: 2Limit", 3, "cannot be a name"),
    ("name: Limit", "name: None", 3, "cannot be a name"),
    ("name: Limit", "name: limit", 3, "capital letter"),
    ("name: Limit", "name: Value", 3, "cannot name a class"),
    ("name: Limit", "name: Sequence", 3, "cannot name a class"),
    ("name: Limit", "name: If", 3, "'if' is reserved"),
    ("name: Limit", "name: Tuple", 3, "'tuple' is reserved"),
    ("Low:", "low-bound:", 11, "cannot be a name"),
    ("Low:", "Lambda:", 11, "reserved name 'lambda'"),
    ("Low:", "Name:", 11, "reserved name 'name'"),
    ("Low:", "Float:", 11, "reserved name 'float'"),
    ("Low:", "DestType:", 3, "needs the name 'dest_type'"),
    ("true", "On", 13, "expected true or false, not 'On'"),
    ("float = 0", "bool = No", 11, "expected true or false, not 'No'"),
    ("float = 0", "int = 1e3", 11, "expected an integer"),
    ("float = 0", "int = 99999999999999999999", 11, "out of range"),
    ("float = 0", "float = 1,5", 11, "expected a number, not '1,5'"),
    ("float = 0", "float =", 11, "found nothing"),
    ("float = 0", "list[int] = 3", 11, "expected a list"),
    ("[[Dest, Src]]", "[Dest, Src]", 12, "expected a pair"),
    ("[[Dest, Src]]", "[[Src, Dest]]", 12, "an Out operand, then an In operand"),
    ("same_shape Dest Src", "same_shape Dest", 14, "needs more arguments"),
    (OPERANDS, "[Dest, Src]", 9, "expected `key: value`"),
    (f"    operands: {OPERANDS}\n", "", 3, "'operands' is missing"),
    ("Src: In", "Src: In, Work: Out scratch", 3, "needs a shape_rule"),
    ("Src: In", "Src: In, Work: In scratch", 9, "`Out scratch`"),
    ("Src: In", "Src: In, More: Out optional", 3, "in_graph: false"),
    ("Src: In}\n    members:", "Src: In, R: Def}\n    members:\n      Ty: type", 3, "Def operand"),
    ("version: 1", "version: 2", 1, "upgrade glowpy"),
    ("version: 1", "enums: {Mode: [A, A]}", 1, "distinct values"),
    ("version: 1", "enums: {Mode: [mro]}", 1, "'mro'"),
    ("    data_parallel", "\tdata_parallel", 13, r"line 13 has '\t'"),
    ("inplace: ", "inplace:\xa0", 13, r"line 12 has '\xa0'"),
    (OPERANDS, "{Dest: Out, Src: list[int]}", 9, "bracket inside braces"),
    ("That is", "That\x0c is", 8, r"'\x0c'"),
    ("    data_parallel", "---\n    data_parallel", 13, "a single document"),
]


@pytest.mark.parametrize(("old", "new", "line", "message"), MISTAKES)
def test_a_mistake_is_named_with_its_line(load, old, new, line, message):
    with pytest.raises(GlowError) as caught:
        load(SPEC.replace(old, new).replace("\n", "\r\n"))
    assert caught.value.where.endswith(f"ops.yaml:{line}")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "ops.yaml:1: expected a value"),
        ("version: 1\n", "ops.yaml:1: the spec declares no instructions"),
        ("some words", "ops.yaml:1: expected `key: value`"),
        ("- {name: Idle, doc: x, operands: {Src: In}}", "ops.yaml:1: .*side_effects"),
        ("- {name: Idle, doc: '', operands: {Dest: Out}}", "ops.yaml:1: the doc is empty"),
        (SPEC.replace("all", "é").encode("latin-1"), "ops.yaml:8: this is not UTF-8"),
        (SPEC + SPEC.partition("instructions:\n")[2], "ops.yaml:15: duplicate .*ops.yaml:3"),
        ("[" * 2000, "ops.yaml:1: this is nested too deeply"),
        ("&self [*self]", "ops.yaml:1: .* with its aliases expanded"),
        ("- &n0 x\n" + "".join(f"- &n{i + 1} [*n{i}, *n{i}]\n" for i in range(60)), "aliases"),
    ],
    ids=range(10),
)
def test_a_file_that_is_no_spec_is_refused(load, content, message):
    with pytest.raises(GlowError, match=message):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(GlowError, match=r"absent\.yaml: cannot read"):
        load_extension(tmp_path / "absent.yaml")


def test_snake_case_keeps_acronyms_whole():
    names = ("ElementCmpEQ", "LHS", "CPUMatMul", "Convolution3D")
    expected = ["element_cmp_eq", "lhs", "cpu_mat_mul", "convolution3d"]
    assert list(map(snake_case, names)) == expected


def test_the_names_that_a_spec_cannot_use_never_grow():
    """Any other name may be an operand, a member or a class in a spec that a user keeps."""
    attributes = {name for name in loader._RESERVED_ATTRIBUTES if not name.startswith("_")}
    assert " ".join(sorted(attributes)) == (
        "checks clone commutative data_parallel dump inplace_pairs member_fields members mnemonic"
        " name operand_fields operand_names operands reads resolve results self shape_rule "
        "side_effects uses values_of verify writes"
    )
    assert " ".join(sorted(loader._RESERVED_CLASSES | loader._RESERVED_MNEMONICS)) == (
        "BuilderBase Check Dim Formula Instruction InstructionMethods IntEnum Member NodeMethods "
        "Operand Role Sequence TensorType Value constant extend function input output require "
        "state"
    )

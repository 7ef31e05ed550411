import math
import random
import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glowpy
from glowpy import GlowError, ir
from glowpy.formats import open_model
from glowpy.ir.formula import Formula
from glowpy.ir.generated import LeakyRelu
from glowpy.types import dims
from glowpy.types.conditions import Condition
from tests.formats.test_function_v1 import SAMPLE
from tests.instrgen.users import sample_module

n = ir.symbol("n")
SCALAR = ir.TensorType("float32", ())
TEXT = SAMPLE.read_text(encoding="utf-8")
KEYWORDS = ["x", "min", "inf", "nan", "none", "out", "else", "true", "input", "e5", "1", "a\ud800"]


def read_back(function):
    parsed = ir.parse(str(function))
    assert str(parsed) == str(function)
    return parsed


@given(st.text(min_size=1) | st.text('%"\\#@{}, \n\rx.', min_size=1) | st.sampled_from(KEYWORDS))
def test_any_name_can_name_anything(name):
    b = ir.Builder(ir.Function(name))
    x = b.input(name, ir.TensorType("float32", (name, 2, name)))
    b.splat(b.alloc_activation(x.type, name=name), value=ir.symbol(name), name=name)
    b.function.requirements[condition := Condition(2, "<=", ir.symbol(name))] = name
    parsed = read_back(b.function)
    assert (parsed.name, parsed.inputs[0].name, parsed.instructions[1].name) == (name,) * 3
    assert (parsed.inputs[0].type, parsed.instructions[1].value) == (x.type, ir.symbol(name))
    assert parsed.requirements == {condition: name}


def leaky_formula():
    x, y = ir.Value("a b", SCALAR.with_shape((n, 1))), ir.Value("1", SCALAR)
    return Formula((n, 4), (x,), (LeakyRelu(y, x, alpha=-0.0, name="inner"),))


MEMBERS = {
    "count": [0, -(2**63), 2**63 - 1],
    "limit": [0.0, -0.0, math.inf, math.nan, 5e-324, 1e22, 0.1],
    "extent": [-1, -n, 3 - n // 2, dims.minimum(n, 4) * (n % -3), ir.symbol("a b")],
    "axes": [(), (-1,)],
    "scales": [(math.nan, -0.0, 1e-7)],
    "sizes": [(n, -2, n * n - 1)],
    "exact": [False],
    "label": ["", 'a "b" \\ # \n é'],
    "fill": [7.0, -0.0, -math.inf, 2**64 - 1, -(2**63), 2 * n, -n, ir.symbol("inf")],
    "layout": ["NHWC"],
    "seen": [ir.TensorType("u8q", (n + 1, 0), 1e-9, -5)],
    "body": [leaky_formula()],
}


@pytest.mark.parametrize("member", MEMBERS)
def test_members_of_every_type_come_back(member):
    sample_module()
    for value in MEMBERS[member]:
        b = ir.Builder(ir.Function())
        x = b.input("x", SCALAR)
        members = {"seen": SCALAR, "body": Formula((), (x,), ()), member: value}
        ops = [b.sample_members(x, x, [x, x], bias, **members) for bias in (x, None)]
        for op, parsed in zip(ops, read_back(b.function), strict=True):
            assert repr(parsed.members) == repr(op.members)
            assert len(parsed.operands) == len(op.operands)


def awkward_arrays(dtype):
    """Small enough to be listed, and too large; then the edges of the kind."""
    rng = np.random.default_rng(0)
    for shape in [(), (0,), (2, 0, 3), (4, 4), (17,)]:
        top = 2 if dtype == np.bool_ else 256
        raw = rng.integers(0, top, math.prod(shape) * dtype.itemsize, np.uint8)
        yield raw.view(dtype).reshape(shape)
    if "int" in dtype.name:
        yield np.array([ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max], dtype)
    elif dtype.kind != "b":
        yield from (np.array([x], dtype) for x in (math.nan, -math.nan, -0.0, -math.inf))
    if dtype.kind == "f":
        yield np.array([np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max], dtype)
    if dtype == np.float32:
        # Their shortest decimals round to a neighbour on the way through float64.
        yield from np.array([0x15AE43FD, 0x15AE43FE], np.uint32).view(dtype)


@pytest.mark.parametrize("kind", ir.ElemKind, ids=str)
def test_constants_and_state_come_back_bit_for_bit(kind):
    b = ir.Builder(ir.Function())
    for number, data in enumerate(awkward_arrays(kind.dtype)):
        type = ir.TensorType(kind, data.shape, *((0.1, -7) if kind.is_quantized else ()))
        b.constant(f"c{number}", data, type)
        b.state(f"s{number}", data, type)
    for value, parsed in zip(b.function.declared, read_back(b.function).declared, strict=True):
        assert (parsed.type, parsed.storage) == (value.type, value.storage)
        assert (parsed.data.shape, parsed.data.dtype) == (value.data.shape, value.data.dtype)
        assert parsed.data.tobytes() == value.data.tobytes()


def test_elided_constants_parse_but_do_not_run():
    b = ir.Builder(ir.Function())
    weights = b.constant("w", np.ones(100, np.float32))
    b.copy(b.output("y", weights.type), weights)
    text = b.function.dump(constants=False)
    assert str(ir.parse(text)) == text
    with pytest.raises(GlowError, match="constant %w: its data was elided"):
        glowpy.compile(ir.parse(text), "interpreter").run({})


AS_SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "blanks": ("\n \n" + TEXT.replace("\n", " \t\n\n").replace("\n  ", "\n\t")).encode(),
    "comments": ("# é\n" + TEXT.replace("\n", ' # "why"\n# more\n')).encode(),
    "no last line end": TEXT.rstrip().encode(),
    "no version or roles": TEXT.partition("\n")[2].replace(" out %", " %").encode(),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_files_parse_as_people_save_them(tmp_path, content):
    (path := tmp_path / "saved").write_bytes(content)
    assert str(open_model(path).read()) == TEXT


MISTAKES = [
    # A statement with ^ where the error points, and what the message says.
    ("^rellu out %y, %x", "did you mean 'relu'"),
    ("relu out %y, ^%xx", "did you mean 'x'"),
    ("relu out %y ^%x", "expected ',' and the operand Src"),
    ("relu out %y,^", "but found the end of the line"),
    ("relu out %y, %x^, %x", "expected the end of the line"),
    ("relu ^in %y, %x", "Dest is an `out` operand"),
    ("^%t = relu out %y, %x", "has no `%name =`"),
    ("^alloc_activation ty=f32<4>", "needs a `%name =`"),
    ("^%t = alloc_activation", "needs the member ty"),
    ("^clip out %y, %x min=0", "Max of Clip: it must be given"),
    ("clip out %y, %x min=0 ^maxx=1", "did you mean 'max'"),
    ("clip out %y, %x min=0 ^min=1", "min is given twice"),
    ("clip out %y, %x min=^low", "expected a number"),
    ("concat out %y, [%x] ^axis=0.5", "expected an integer"),
    ("^%x = input f32<4>", "%x is defined twice"),
    ("%z = input ^f33<4>", "unknown element kind"),
    ("%z = input ^f32<-4>", "negative dimension"),
    ("%z = input f32<2^,3>", "expected 'x' or '>'"),
    ("%z = input f32<^nx3>", "in parentheses"),
    ("%z = input ^i8q<4>", "scale"),
    ("%c = constant f32<2> ^[1]", "has 2 elements, but the data has 1"),
    ("%c = constant i8<2> [1, ^128]", "int8 cannot hold 128"),
    ("%c = constant i8<1> [^1.5]", "int8 cannot hold 1.5"),
    ("%c = constant f16<1> [^1e5]", "float16 cannot hold"),
    ("%c = constant f32<(n)> ^[]", "symbolic"),
    ('%c = constant u8<1> ^base64 "!"', "bad base64"),
    ('%c = constant bool<1> ^base64 "Ag=="', "0 or 1"),
    ('%^"\\q" = input f32<>', "bad string"),
    ("require n ^< 4", "expected ==, != or <="),
]


@pytest.mark.parametrize(("statement", "message"), MISTAKES)
def test_a_mistake_is_named_with_its_line_and_column(statement, message):
    lines = ["function f {", "%x = input f32<4>", "", "%y = output f32<4>", statement, "}"]
    with pytest.raises(GlowError) as caught:
        ir.parse("\r\n".join(lines).replace("^", ""), "f.ir")
    assert str(caught.value).startswith(f"f.ir:5:{statement.index('^') + 1}: ")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1:1: expected 'function'"),
        ("glowpy_ir 3\nfunction f {\n}", ":1:11: .*version 3"),
        ("function f {\n", ":2:1: .*the end of the text"),
        ("function f {\n}\nfunction g {\n}", ":3:1: expected nothing after"),
        ("function f {\nrequire " + "(" * 5000, ":2:.*less nesting"),
        (b"function f {\n}", "expected IR text, not bytes"),
    ],
    ids=range(6),
)
def test_text_that_is_no_function_is_refused(text, message):
    with pytest.raises(GlowError, match=message):
        ir.parse(text)


def test_damaged_text_gives_a_glow_error_or_a_function():
    rng = random.Random(0)
    tokens = re.findall(r"\w+|\s+|.", TEXT)
    places = [place for place, token in enumerate(tokens) if token != " "]
    words = [place for place in places if tokens[place].isalnum()]
    odd = ["", "0", "-1", "9" * 30, "1e999", "nan", "n", "m", "none", "[]", "\0", "é", "c64"]
    verified = 0
    for _ in range(600):
        damaged = list(tokens)
        place = rng.choice(rng.choice([places, words]))
        damaged[place] = rng.choice([rng.choice(odd), tokens[rng.choice(places)]])
        try:
            function = ir.parse("".join(damaged))
        except GlowError as error:
            assert re.match(r"<text>:\d+:\d+", error.where)
            continue
        read_back(function)
        try:
            function.verify()
        except GlowError as error:
            assert error.where
        else:
            verified += 1
    assert 0 < verified < 200

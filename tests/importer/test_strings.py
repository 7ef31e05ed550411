"""Strings and maps, against ONNX Runtime."""

import json
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest

import glowpy
from glowpy import GlowError
from tests.importer.models import assert_same, check, noise, reference
from tests.importer.rows import Row, ints

WORDS = np.array([["b", "", "Köln"], ["a\0", "a", "b"]], object)
TEXTS = np.array(["The cat's  hat, 2 ab abc.", "", "naïve ÉCOLE_1 a\vb\n", "x"], object)


def parse(graph):
    opsets = '"" : 21, "ai.onnx.ml" : 3, "com.microsoft" : 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> model {graph}")


def tokenizer(x=TEXTS, **attributes):
    usual = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
    return Row("com.microsoft.Tokenizer", x, opset=1, **usual | attributes)


def normalizer(*words, **attributes):
    return Row("StringNormalizer", np.array(words, object), locale="C", **attributes)


ROWS = [
    Row("Identity", WORDS),
    Row("Reshape", WORDS, ints(-1)),
    Row("Squeeze", WORDS[:1, :1]),
    Row("Transpose", WORDS),
    Row("Gather", WORDS, ints(2, 0), axis=1),
    Row("Slice", WORDS, ints(1), ints(3), ints(1)),
    Row("Split", WORDS, outputs=2, num_outputs=2),
    Row("Concat", WORDS, WORDS[::-1] + "!", axis=0),
    Row("Compress", WORDS, np.array([True, False, True]), axis=1),
    Row("Equal", WORDS, WORDS[1]),
    Row("Where", noise(3, dtype=bool), WORDS, np.array("z", object)),
    Row("Shape", WORDS),
    Row("Cast", np.float32([0.1, 1, 1e10, np.nan, -np.inf]), to=onnx.TensorProto.STRING),
    Row("Cast", np.array([-3, 2**60]), to=onnx.TensorProto.STRING),
    Row("Cast", np.array(["1.5", "-INF", "1e-3", "NaN"], object), to=onnx.TensorProto.FLOAT),
    Row("Cast", np.array(["-7", "1.9", str(2**60 + 1)], object), to=onnx.TensorProto.INT64),
    Row("StringConcat", WORDS, WORDS[0]),
    Row("StringSplit", np.array([["a b  c ", ""]], object), outputs=2, maxsplit=1),
    Row("StringSplit", np.array(["a,,b,", ""], object), outputs=2, delimiter=","),
    normalizer("The", "Cat", "", stopwords=["THE"], case_change_action="UPPER"),
    normalizer("the", "the", stopwords=["the"], is_case_sensitive=1),
    tokenizer(tokenexp=".", mark=1),
    tokenizer(tokenexp=r"[a-c]*"),
    tokenizer(TEXTS[1:2], tokenexp="a", mark=1),
    tokenizer(TEXTS.reshape(2, 2), separators=[" ", "[,.]", "a|ab"], mincharnum=2),
    *(
        tokenizer(tokenexp=pattern, mincharnum=2)
        for pattern in (r"\b\w\w+\b", r"\S+", r"a|ab|abc\b", r"\pL+?", r"[[:upper:]\d_]+", r"..$")
    ),
    *(
        Row("RegexFullMatch", TEXTS, pattern=pattern)
        for pattern in (r"(?is).*école.*", r"\Qx\E|[^\W]*", r".*\x{b}b\s", r"(?i:X)|[]\PN]{,2}")
    ),
    Row("com.microsoft.MurmurHash3", TEXTS, opset=1, seed=3),
    Row("com.microsoft.MurmurHash3", noise(3, dtype=np.int32), opset=1, positive=0),
]

PIPELINE = parse("""
    (string[n, 1] city, float[n, 1] age) => (string[n] label, seq(map(string, float)) odds) {
        hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["Köln", "Oslo"]>(city)
        flat = Flatten(hot)
        x = Concat<axis = 1>(flat, age)
        best, scores = ai.onnx.ml.LinearClassifier<classlabels_strings = ["z", "a", "m"],
            coefficients = [3., 0., 1., 0., 3., -1., 1., 1., 0.], intercepts = [0., 0., 0.5]>(x)
        odds = ai.onnx.ml.ZipMap<classlabels_strings = ["z", "a", "m"]>(scores)
        label = Identity(best)
    }""")
FEEDS = {"city": np.array([["Oslo"], ["Rome"], ["Köln"]]), "age": np.float32([[1], [0], [2]])}


def assert_equal(actual, expected):
    """Of classes and of the order of keys too."""
    assert repr(actual) == repr(expected)


@pytest.mark.parametrize("shapes", ["symbolic", "constant"])
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_operator(row, shapes):
    model = row.model(shapes)
    check(model, {} if shapes == "constant" else row.feeds)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (Row("Add", WORDS, WORDS), "cannot take strings"),
        (Row("Less", WORDS, WORDS), "cannot take strings"),
        (Row("Concat", WORDS, noise(2, 3, dtype=np.int64), axis=0), "'x1' must hold strings"),
        (Row("Gather", WORDS, WORDS), "'x1' must hold numbers"),
        (Row("StringConcat", WORDS, noise(3)), "'x1' holds none"),
        (Row("StringConcat", WORDS, TEXTS), "cannot broadcast"),
        (Row("RegexFullMatch", WORDS, pattern="(a"), "cannot read the pattern"),
        (Row("RegexFullMatch", WORDS, pattern=r"\p{Greek}"), "general categories"),
        (Row("Cast", WORDS, to=onnx.TensorProto.FLOAT), "'b' is not a number"),
    ],
    ids=str,
)
def test_refusal_names_the_node_and_the_cause(row, cause):
    with pytest.raises(GlowError, match=f"'node'.*{cause}"):
        glowpy.compile(row.model("static")).run(row.feeds)


def test_strings_pass_through_branches_loops_and_sequences():
    model = parse("""
        (string[n] x, bool flag) => (string[m] last, string[3, n] all, bool[n] same) {
            dot = Constant<value_string = ".">()
            picked = If(flag) <
                then_branch = g () => (string[n] a) { a = StringConcat(x, dot) },
                else_branch = g () => (string[n] b) { b = Identity(x) }>
            count = Constant<value_int = 3>()
            grown, all = Loop(count, "", picked) <body =
                g (int64 i, bool on, string[k] s) => (bool go, string[j] t, string[n] each) {
                    go = Identity(on)
                    t = Concat<axis = 0>(s, x)
                    number = Cast<to = 8>(i)
                    each = StringConcat(x, number)
                }>
            both = SequenceConstruct(x, grown)
            again = Identity(both)
            one = Constant<value_int = 1>()
            last = SequenceAt(again, one)
            same = Equal(picked, x)
        }""")
    check(model, *({"x": WORDS[n], "flag": np.array(bool(n))} for n in (0, 1)))


@pytest.mark.parametrize("node", ["StringConcat(x, x)", "Transpose(x)"])
def test_a_sequence_of_strings_is_no_tensor(node):
    model = glowpy.compile(parse(f"(seq(string[n]) x) => (string[n] y) {{ y = {node} }}"))
    with pytest.raises(GlowError, match="expected a tensor"):
        model.run({"x": [TEXTS]})


def test_a_pipeline_is_one_stage_with_typed_ports():
    model = glowpy.compile(PIPELINE)
    assert len(model.functions) == 1
    assert list(map(str, [*model.inputs.values(), *model.outputs.values()])) == [
        "string<(n)x1>",
        "f32<(n)x1>",
        "string<(n)>",
        "a sequence of a map of string to float32",
    ]
    session = glowpy.InferenceSession(PIPELINE.SerializeToString())
    assert [(port.type, port.shape) for port in session.get_outputs()] == [
        ("tensor(string)", ["n"]),
        ("seq(map(string,tensor(float)))", []),
    ]


def test_a_pipeline_is_cached_pickled_and_saved(tmp_path):
    expected, model = reference(PIPELINE, FEEDS), glowpy.compile(PIPELINE)
    model.save(tmp_path / "saved.glow")
    for copy in (model, pickle.loads(pickle.dumps(model)), glowpy.load(tmp_path / "saved.glow")):
        assert_equal(copy.run(FEEDS), expected)
    onnx.save(PIPELINE, path := tmp_path / "model.onnx")
    glowpy.compile(path)
    script = f"""if True:
        import sys, glowpy
        print(glowpy.compile({str(path)!r}).run(dict(city=[["Oslo"]], age=[[1]]))["label"])
        print("glowpy.importer" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['a']\nFalse\n"


def test_the_command_line_reads_and_writes_strings_and_maps(tmp_path):
    onnx.save(PIPELINE, path := tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **FEEDS)

    def command(*arguments):
        line = [sys.executable, "-m", "glowpy", *arguments, path, "--json"]
        return json.loads(subprocess.check_output(line, cwd=tmp_path))

    printed, expected = (
        command("run", "--inputs", "in.npz", "-o", "out.npz"),
        reference(PIPELINE, FEEDS),
    )
    assert printed["label"] == {"dtype": "string", "shape": [3], "values": [*expected["label"]]}
    assert np.load(tmp_path / "out.npz")["odds.z"].tolist() == [p["z"] for p in expected["odds"]]
    assert command("info")["call"]["shapes"] == {"city": [1, 1], "age": [1, 1]}


def test_a_pipeline_is_compared_node_by_node():
    comparison = glowpy.tools.compare(PIPELINE, FEEDS, against="onnxruntime")
    assert comparison.agrees and len(comparison.nodes) == len(PIPELINE.graph.node)


def test_feeds_of_strings():
    model = glowpy.compile(parse("(string[n] x) => (string[n] y) { y = Identity(x) }"))
    for fed in (["a", "nan"], np.array([b"a", b"nan"]), np.array(["a", np.nan], object)):
        assert_same(model.run({"x": fed}), {"y": np.array(["a", "nan"], object)})
    for fed, cause in [(noise(2), "expected strings"), (WORDS, "does not fit string<")]:
        with pytest.raises(GlowError, match=f"input 'x'.*{cause}"):
            model.run({"x": fed})


def test_an_unknown_category_can_be_an_error():
    row = Row("ai.onnx.ml.OneHotEncoder", WORDS, opset=1, cats_strings=["a"], zeros=0)
    with pytest.raises(GlowError, match="unknown category"):
        glowpy.compile(row.model("static")).run(row.feeds)


@pytest.mark.parametrize("labels", [[7, 3], [1, 2, 3]])
def test_zip_map(labels):
    model = parse(f"""(float[n, c] x) => (seq(map(int64, float)) y) {{
        negated = Neg(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = {labels}>(negated)
    }}""")
    compiled = glowpy.compile(model)
    for rows in (1, 1, 0, 5):
        feeds = {"x": noise(rows, len(labels))}
        assert_equal(compiled.run(feeds), reference(model, feeds))
    with pytest.raises(GlowError, match=f"ZipMap.*rows of {len(labels)} scores"):
        compiled.run({"x": noise(2, 4)})


@pytest.mark.parametrize(
    ("entries", "result", "node", "fed"),
    [
        (
            "string, float",
            "float",
            'DictVectorizer<string_vocabulary = ["b", "a"]>',
            {"a": 0.1, "c": 2},
        ),
        ("int64, float", "float", "DictVectorizer<int64_vocabulary = [5, 1]>", {1: 3}),
        ("int64, float", "int64", 'CastMap<cast_to = "TO_INT64">', {4: 2.5, 1: -1.0}),
        ("int64, float", "string", 'CastMap<cast_to = "TO_STRING">', {4: 2.5}),
        ("int64, float", "float", 'CastMap<map_form = "SPARSE", max_map = 3>', {1: 2.5}),
    ],
)
def test_maps_are_fed_as_dicts(entries, result, node, fed):
    graph = (
        f"(map({entries}) x) => ({result}[a, b] y) {{ t = ai.onnx.ml.{node}(x) y = Transpose(t) }}"
    )
    model = check(parse(graph), {"x": fed})
    for wrong in ([fed], {1.5: 1.0}, dict.fromkeys(fed, None)):
        with pytest.raises(GlowError, match="input 'x': expected a map of"):
            model.run({"x": wrong})


def test_a_map_may_hold_strings():
    """ONNX Runtime's Python interface cannot feed one."""
    model = parse("""(map(int64, string) x) => (string[1, 2] y, float[1, n] z) {
        y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [5, 1]>(x)
        z = ai.onnx.ml.CastMap(x)
    }""")
    expected = {"y": np.array([["", "2.5"]], object), "z": np.float32([[-1, 2.5]])}
    assert_same(glowpy.compile(model).run({"x": {1: "2.5", 0: "-1"}}), expected)


def test_decoding_an_image_without_pillow_says_what_to_install(monkeypatch):
    model = Row("ImageDecoder", np.zeros(4, np.uint8)).model("static")
    assert glowpy.compile(model).run({"x0": np.zeros(4, np.uint8)})["y0"].shape == (0, 0, 3)
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(GlowError, match="pip install pillow"):
        glowpy.compile(model)

"""Branches, loops, sequences and optional values."""

from onnx import parser

from benchmarks.operators.case import TOKENS, bools, constant, fed, i64, normal, op

X, STATE = normal(*TOKENS), normal(256)
SEQUENCE, POSITION = normal(16, 64, 256).then(list), constant(3, i64)

CHOSEN = parser.parse_graph("g() => (float[1] y) { y = Constant<value_floats=[1.0]>() }")
OTHER = parser.parse_graph("g() => (float[1] z) { z = Constant<value_floats=[2.0]>() }")
REPEATED = parser.parse_graph(
    """g(int64 i, bool go, float[256] s) => (bool on, float[256] t) {
        on = Identity(go)  t = Tanh(s) }"""
)
SUMMED = parser.parse_graph("g(float[256] s, float[256] x) => (float[256] t) { t = Add(s, x) }")
MAPPED = parser.parse_graph("g(float[64,256] x) => (float[64,256] y) { y = Tanh(x) }")

ROWS = {
    "If": op("If", bools(1), then_branch=CHOSEN, else_branch=OTHER),
    "Loop": op("Loop", fed(1000, i64), constant(True, bool), STATE, body=REPEATED),
    "Scan": op("Scan", STATE, normal(1000, 256), body=SUMMED, num_scan_inputs=1),
    "SequenceMap": op("SequenceMap", SEQUENCE, body=MAPPED),
    "SequenceEmpty": op("SequenceEmpty"),
    "SequenceConstruct": op("SequenceConstruct", X, X),
    "SequenceLength": op("SequenceLength", SEQUENCE),
    "SequenceAt": op("SequenceAt", SEQUENCE, POSITION),
    "SequenceErase": op("SequenceErase", SEQUENCE, POSITION),
    "SequenceInsert": op("SequenceInsert", SEQUENCE, normal(64, 256)),
    "SplitToSequence": op("SplitToSequence", X, constant(64, i64), axis=1),
    "ConcatFromSequence": op("ConcatFromSequence", SEQUENCE, axis=1),
    **{name: op(name, X) for name in ("Optional", "OptionalGetElement", "OptionalHasElement")},
}

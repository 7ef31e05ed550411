import numpy as np

from glowpy import ir
from glowpy.testing.harness import FLOATS, QUANTIZED, Case, Draw, Tensor
from glowpy.testing.ragged import FUSED, i32, random_fused

SHAPE = (3, 37)
EDGES = [np.nan, np.inf, -np.inf, 1e30, -1e30, -0.0, 0.25, 0.75, 1.25, -0.25, -0.75]
PIECES = np.array([[0.5, 1], [-2, 0.25], [3, -1]], np.float32)
ANY = ("input_tensor",)
COUNTED = ([4, 8, 1, 5], [0, 4])


def tensor(kind, codes, scale=None, offset=0):
    type = ir.TensorType(kind, np.shape(codes), scale, offset)
    return Tensor(type, np.array(codes, type.dtype))


def quantized_edges(kind):
    """With an odd offset, ties show whether it is added before or after rounding."""
    limits = np.iinfo(ir.ElemKind.of(kind).dtype)
    codes = [5, *[limits.max, limits.min] * 2, 5, 5, 7, 7, 5, 3]
    return Case(
        "Quantize",
        {"src": Draw(values=EDGES)},
        lambda _: tensor(kind, codes, 0.5, 5),
        label=f"edges-{kind}",
    )


def dequantized_extremes(kind):
    limits = np.iinfo(ir.ElemKind.of(kind).dtype)
    return tensor(kind, [limits.min, limits.max], 0.3, -(2**31))


def linear_pair(label, kind, entries, axis=0, block_size=1):
    """A row for each of the two, with parameters of the shape `entries`."""
    limits, random = np.iinfo(kind), np.random.default_rng(0)
    scale = (2.0 ** random.integers(-6, -3, entries)).astype(np.float32)
    zero_point = np.array(random.integers(limits.min, limits.max, entries), kind)
    codes = random.integers(limits.min, limits.max, SHAPE, kind, endpoint=True)

    def in_full(parameter):
        if block_size == 1:
            return parameter.astype(np.float64)
        return parameter.take(np.arange(SHAPE[axis]) // block_size, axis).astype(np.float64)

    def quantized(x, scale, zero_point):
        steps = np.rint(x / in_full(scale)) + in_full(zero_point)
        return tensor(kind, np.clip(steps, limits.min, limits.max))

    def dequantized(x, scale, zero_point):
        return (x - in_full(zero_point)) * in_full(scale)

    parameters = {"scale": np.asarray(scale), "zero_point": zero_point}
    members = {"axis": axis, "block_size": block_size}
    return [
        Case("QuantizeLinear", {"src": SHAPE, **parameters}, quantized, members, label=label),
        Case("DequantizeLinear", {"src": codes, **parameters}, dequantized, members, label=label),
    ]


def dequantize_fused(kind, columns):
    packed, real = random_fused(kind, columns=columns)
    kinds = FLOATS if columns else FLOATS[:1]
    return Case("Dequantize", {"src": packed}, lambda _: real, {}, kinds, label=f"{kind}-{columns}")


def int_lookup(kind, dest):
    limits, random = np.iinfo(ir.ElemKind.of(kind).dtype), np.random.default_rng(0)
    codes = [[limits.min, limits.max, 0], [1, 77, limits.min + 1]]
    entries = {code: random.integers(-128, 128) for code in range(limits.min, limits.max + 1)}
    return Case(
        "IntLookupTable",
        {"src": tensor(kind, codes, 0.1, 9), "mapping": tensor(dest, [*entries.values()], 2, 1)},
        lambda *_: tensor(dest, np.vectorize(entries.get)(codes), 0.5, -3),
        kinds=(kind,),
        label=dest,
    )


def piecewise(x, table, table_idx):
    slope, intercept = table[table_idx[np.digitize(x, [-1, 0, 1])]].transpose(2, 0, 1)
    return slope * x + intercept


def lookup(label, src, kinds):
    inputs = {"src": src, "table": PIECES, "table_idx": i32(2, 0, 1, 0)}
    return Case("LookupTable", inputs, piecewise, {"operator_args": (-2, 2)}, kinds, label=label)


def first_profile(values, histogram, _):
    counts, edges = np.histogram(values, len(histogram))
    return counts, edges[[0, -1]]


def profile(label, values, before, after):
    """`before` and `after` are each the counts and the range, worked out from the definition."""
    arrays = (np.array(given, np.float32) for given in (values, *before))
    inputs = dict(zip(["input_tensor", "histogram", "computation_info"], arrays, strict=True))
    expected = tuple(tensor("float32", given) for given in after)
    return Case("QuantizationProfile", inputs, lambda *_: expected, free_shapes=ANY, label=label)


CASES = [
    *(
        Case("Quantize", {"src": Draw(SHAPE, src)}, lambda x: x, kinds=QUANTIZED, label=src)
        for src in FLOATS
    ),
    *(quantized_edges(kind) for kind in (*QUANTIZED, "int64q")),
    *(
        Case("Dequantize", {"src": Draw(SHAPE, src)}, lambda x: x, kinds=FLOATS, label=src)
        for src in QUANTIZED
    ),
    *(
        Case("Dequantize", {"src": dequantized_extremes(src)}, lambda x: x, label=f"extreme-{src}")
        for src in ("int32q", "int64q")
    ),
    *(dequantize_fused(kind, columns) for kind in FUSED for columns in (6, 0)),
    *linear_pair("tensor", "uint8", ()),
    *linear_pair("axis", "int8", (3, 1)),
    *linear_pair("blocks", "int16", (3, 5), axis=1, block_size=8),
    Case(
        "QuantizeLinear",
        {"src": Draw(values=EDGES), "scale": Draw(values=0.5), "zero_point": np.array(5, np.int8)},
        lambda *_: tensor("int8", [0, *[127, -128] * 2, 5, 5, 7, 7, 5, 3]),
        label="edges",
    ),
    Case("RescaleQuantized", {"src": SHAPE}, lambda x: x, kinds=QUANTIZED),
    Case(
        "RescaleQuantized",
        {"src": tensor("int16q", [-30000, -3, 1, 3, 1001, 30000], 3)},
        lambda _: tensor("int16q", [-32768, -3, 3, 5, 1503, 32767], 2, 1),
        kinds=("int16q",),
        label="ties",
    ),
    int_lookup("int8q", "int8q"),
    int_lookup("uint8q", "int8q"),
    int_lookup("int16q", "int32q"),
    lookup("", SHAPE, (*FLOATS, "int8q", "int16q")),
    lookup("edges", Draw(values=[[*EDGES[:3], -2, -1, 0, 1, 2]]), FLOATS[:2]),
    lookup("huge", Draw(values=[[1e30, -1e30]]), FLOATS[:2]),
    Case(
        "QuantizationProfile",
        {
            "input_tensor": SHAPE,
            "histogram": np.zeros(10, np.float32),
            "computation_info": np.array([np.nan, -99], np.float32),
        },
        first_profile,
        free_shapes=ANY,
    ),
    profile("inside", [0, 1, 4, np.nan, -np.inf], COUNTED, ([5, 9, 1, 6], [0, 4])),
    profile("doubled", [8], COUNTED, ([12, 6, 0, 1], [0, 8])),
    # The new bins end at -0.5, 1, 2.5 and 4. Half of the third count rounds up to all of it.
    profile("straddled", [-2], COUNTED, ([1, 4, 9, 5], [-2, 4])),
    profile("shared", [6], COUNTED, ([8, 5, 5, 1], [0, 6])),
    profile("constant", [3, 3], ([0, 0], [0, 0]), ([2, 0], [3, 3])),
    profile("point", [0, 4], ([7, 0], [3, 3]), ([1, 8], [0, 4])),
    profile("many", [1, 1], ([2**24, 1], [1, 2]), ([2**24 + 2, 1], [1, 2])),
    profile("vast", [-3e38, 3e38], ([0, 0], [0, 0]), ([1, 1], [-3e38, 3e38])),
    profile("nothing", [np.nan, np.inf], COUNTED, COUNTED),
    profile("empty", [], COUNTED, COUNTED),
]

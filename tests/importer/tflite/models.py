"""Small models of several operators. Each function gives a file and some feeds."""

import numpy as np

from tests.importer.tflite.files import RELU6, SAME, TANH, File, Tensor, const, draw, fed, table
from tests.importer.tflite.rows import BOOL, F32, I32, UNIT, lstm_states, lstm_weights, w


def image(*shape):
    return Tensor(shape=shape)


def network(weight=lambda g, tensor: tensor):
    """A MobileNet's block, and a classifier. `weight` says how each filter is stored."""
    g = (file := File()).graph()
    x = g.add(draw(1, 9, 9, 3), "image")
    layer = {"out": image(1, 5, 5, 8), "padding": SAME, "fusedActivationFunction": RELU6}
    x = g.op(
        "CONV_2D", x, weight(g, w(8, 3, 3, 3)), w(8), strideH=2, strideW=2, name="stem", **layer
    )
    y = g.op(
        "DEPTHWISE_CONV_2D", x, weight(g, w(1, 3, 3, 8)), w(8), depthMultiplier=1, **UNIT, **layer
    )
    y = g.op("CONV_2D", y, weight(g, w(8, 1, 1, 8)), w(8), out=layer["out"], **UNIT)
    y = g.op("MEAN", g.op("ADD", x, y, out=layer["out"]), [1, 2], out=image(1, 8))
    g.give(g.op("FULLY_CONNECTED", y, weight(g, w(6, 8)), w(6), out=image(1, 6), name="logits"))
    return file, g.feeds


def in_float16(g, tensor):
    return g.op("DEQUANTIZE", const(tensor.data, "float16"), out=image(*tensor.shape))


def sparse(g, tensor):
    """The last axis is compressed, in blocks of two filters where their number is even."""
    dense, rank = tensor.data * (tensor.data[:1] > 0), len(tensor.shape)
    blocks = 2 - len(dense) % 2
    split = np.moveaxis(dense.reshape(-1, blocks, *dense.shape[1:]), 1, -1)
    is_kept = split.any(-1)
    segments = np.cumsum([0, *is_kept.sum(-1).ravel()])
    levels = [table("DimensionMetadata", denseSize=size) for size in split.shape]
    levels[-2] = table(
        "DimensionMetadata",
        format=1,
        arraySegmentsType=2,
        arraySegments=table("Uint16Vector", values=segments.tolist()),
        arrayIndicesType=3,
        arrayIndices=table("Uint8Vector", values=is_kept.nonzero()[-1].tolist()),
    )
    sparsity = table(
        "SparsityParameters", traversalOrder=[*range(rank + 1)], blockMap=[0], dimMetadata=levels
    )
    stored = const(split[is_kept]).but(shape=dense.shape, sparsity=sparsity)
    return g.op("DENSIFY", stored, out=image(*dense.shape))


def open_shapes():
    """Flattens and upsamples by sizes that it computes, as Keras does."""
    g = (file := File()).graph()
    x = g.add(draw(1, 4, 6, 2).but(shape=[1, 1, 1, 2], shapeSignature=[-1, -1, -1, 2]), "x")
    y = g.op("CONV_2D", x, w(3, 3, 3, 2), w(3), strideH=2, strideW=2, padding=SAME)
    shape = g.op("SHAPE", y, out=I32, outType=2)
    size = g.op("MUL", g.op("STRIDED_SLICE", shape, [1], [3], [1]), const(3))
    y = g.op("RESIZE_BILINEAR", y, size, halfPixelCenters=True)
    batch = g.op("STRIDED_SLICE", shape, [0], [1], [1], shrinkAxisMask=1)
    y = g.op(
        "RESHAPE",
        y,
        g.op("UNSORTED_SEGMENT_PROD", g.op("SHAPE", y, out=I32, outType=2), [0, 1, 1, 2], const(3)),
    )
    g.give(g.op("RESHAPE", y, g.op("PACK", batch, const(-1), valuesCount=2)))
    return file, g.feeds


def control_flow():
    """While its counter is below n, it appends a row that a branch chooses."""
    file = File()
    main, test, body, rising, falling = (file.graph() for _ in range(5))
    types = [I32, I32, image(1, 3).but(shapeSignature=[-1, 3]), image(3, 3)]

    def parameters(g, tensors):
        g.table.inputs = list(map(g.add, tensors))
        return g.table.inputs

    i, n, _, _ = parameters(test, types)
    test.give(test.op("LESS", i, n, out=BOOL))
    for g, op_type in ((rising, "EXP"), (falling, "NEG")):
        g.give(g.op(op_type, *parameters(g, [image(1, 3)]), out=image(1, 3)))
    i, n, rows, weights = parameters(body, types)
    last = body.op("SLICE", rows, body.op("PACK", i, const(0), valuesCount=2), [1, 3])
    row = body.op("FULLY_CONNECTED", last, weights, None)
    is_low = body.op("LESS", body.op("SUM", row, [0, 1]), 0.0, out=BOOL)
    row = body.op("IF", is_low, row, out=image(1, 3), thenSubgraphIndex=3, elseSubgraphIndex=4)
    longer = body.op("CONCATENATION", rows, row, out=types[2])
    body.give(body.op("ADD", i, const(1)), n, longer, weights)
    starts = const(0), fed(4), draw(1, 3), w(3, 3)
    results = main.op("WHILE", *starts, out=types, condSubgraphIndex=1, bodySubgraphIndex=2)
    main.give(results[2])
    return file, main.feeds


def streaming():
    """Keeps its last three samples in a variable, which starts at 1, 2 and 3."""
    file = File()
    g, setup = file.graph(), file.graph()

    def handle(graph):
        return graph.op("VAR_HANDLE", out=Tensor("resource"), sharedName=b"window", container=b"")

    setup.op(
        "ASSIGN_VARIABLE", handle(setup), setup.op("NEG", [-1.0, -2.0, -3.0], out=image(3)), out=[]
    )
    g.op("CALL_ONCE", out=[], initSubgraphIndex=setup.index)
    old = g.op("READ_VARIABLE", window := handle(g), out=image(3))
    new = g.op(
        "CONCATENATION",
        g.op("SLICE", old, [1], [2], out=image(2)),
        g.add(fed([10.0]), "sample"),
        out=image(3),
    )
    g.op("ASSIGN_VARIABLE", window, new, out=[])
    g.give(g.op("SUM", g.op("READ_VARIABLE", window, out=image(3)), [0], name="sum"))
    return file, g.feeds


def recurrent(outputs=4, gains=(None,) * 4):
    g = (file := File()).graph()
    inputs = draw(2, 6, 5), *lstm_weights(outputs=outputs), *lstm_states(outputs), *gains
    y = g.op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        *inputs,
        out=image(2, 6, outputs),
        between=[image(0)] * 5,
        fusedActivationFunction=TANH,
    )
    g.give(y)
    return file, g.feeds


def signatures():
    """The second has an output that is named like its input, and gives one tensor twice."""
    file = File()
    first, second, inner = file.graph(), file.graph(), file.graph()
    a, b = first.add(fed([1.0, 2.0])), first.add(fed([10.0, 20.0]))
    first.sign("subtract", {"right": b, "left": a}, {"difference": first.op("SUB", a, b)})
    inner.give(inner.op("SQUARE", fed([0.0, 0.0])))
    x = second.add(fed([3.0, 4.0]))
    y = second.op("STABLEHLO_COMPOSITE", x, out=F32, name="inner", decompositionSubgraphIndex=2)
    second.sign("square", {"x": x}, {"x": y, "again": y, "given": x})
    return file, {"left": np.float32([1, 2]), "right": np.float32([10, 20])}

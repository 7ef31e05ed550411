"""A file of one operator for each row. All are held to LiteRT's reference kernels but for those
that say otherwise."""

import struct
from dataclasses import dataclass, replace

import numpy as np
from flatbuffers import flexbuffers

from tests.importer.tflite.files import (
    RELU,
    RELU1,
    RELU6,
    SAME,
    TANH,
    VALID,
    File,
    Tensor,
    const,
    draw,
    fed,
    variable,
)


@dataclass(frozen=True)
class Row:
    op_type: str
    inputs: tuple
    options: dict
    steps: int = 0
    tolerance: float = 1e-5
    kernels: str = "reference"

    def file(self):
        """With its feeds."""
        graph = (file := File()).graph()
        inputs = (
            each if each is None or isinstance(each, Tensor) else const(each)
            for each in self.inputs
        )
        outputs = graph.op(self.op_type, *inputs, **self.options)
        graph.give(*outputs if isinstance(outputs, list) else [outputs])
        return file, graph.feeds

    def within(self, **bounds):
        return replace(self, **bounds)

    def __str__(self):
        return self.op_type


def row(op_type, *inputs, **options):
    return Row(op_type, inputs, options)


def q8(*shape, seed=0):
    return draw(*shape, dtype="int8", seed=seed).q(0.02, -7)


def weights(*shape, axis=0):
    """Of int8, with a scale for each position on the axis."""
    scales = np.linspace(0.002, 0.004, shape[axis])
    return draw(*shape, dtype="int8", low=-127).const.q(scales, axis=axis)


def bias(x, w, count, dtype="int32"):
    scale = x.quantization["scale"] * w.quantization["scale"]
    return draw(count, dtype=dtype, low=-5000, high=5000).const.q(scale)


def w(*shape, seed=1):
    return draw(*shape, low=-0.6, high=0.6, seed=seed).const


F32, I32, I64, BOOL = (Tensor(name) for name in ("float32", "int32", "int64", "bool"))
Q8, U8, Q16 = Tensor("int8").q(0.03, 5), Tensor("uint8").q(0.03, 120), Tensor("int16").q(2e-4)
X, Y, POSITIVE = draw(2, 3, 5), draw(3, 1, seed=1), draw(2, 3, 5, low=0.1)
IMAGE, QIMAGE = draw(2, 7, 6, 4), q8(2, 7, 6, 4)
UIMAGE, WIMAGE = (
    draw(2, 7, 6, 4, dtype="uint8").q(0.02, 130),
    draw(2, 7, 6, 4, dtype="int16").q(1e-4),
)
INTS, DIVISORS = draw(2, 3, 5, dtype="int32", low=-20, high=20), fed([-3, 2, 7, -1, 4])
FLAGS, OTHER_FLAGS = draw(2, 3, 5, dtype="bool"), draw(5, dtype="bool")
COMPLEX = fed(X.data + 1j * POSITIVE.data, "complex64")

ELEMENTWISE = [
    *(row(op, X) for op in ("ABS", "NEG", "SIGN", "FLOOR", "CEIL", "EXP", "SIN", "COS", "SQUARE")),
    *(row(op, POSITIVE) for op in ("SQRT", "RSQRT", "LOG")),
    row("ROUND", fed([0.5, 1.5, -2.5, 2.4])),
    *(row(op, X, Y) for op in ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM")),
    *(row(op, X, Y) for op in ("SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD")),
    *(row(op, INTS, DIVISORS) for op in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR")),
    row("ADD", X, Y, fusedActivationFunction=RELU1),
    row("MUL", INTS, DIVISORS, fusedActivationFunction=RELU6),
    row("POW", POSITIVE, Y),
    row("ATAN2", X, draw(2, 3, 5, seed=2)),
    row("ADD_N", X, POSITIVE, X),
    row("RIGHT_SHIFT", INTS, fed([0, 1, 3, -2, 40])),
    *(
        row(op, INTS, DIVISORS, out=BOOL)
        for op in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
    ),
    row("LOGICAL_AND", FLAGS, OTHER_FLAGS),
    row("LOGICAL_OR", FLAGS, OTHER_FLAGS),
    row("LOGICAL_NOT", FLAGS),
    row("SELECT", fed([True, False]), X, POSITIVE, out=F32),
    row("SELECT_V2", OTHER_FLAGS, X, Y, out=F32),
    row("CAST", X, out=I32),
    row("CAST", INTS, out=BOOL),
    row("CAST", COMPLEX, out=F32),
    row("BITCAST", X, out=I32),
    *(row(op, COMPLEX, out=F32) for op in ("REAL", "IMAG", "COMPLEX_ABS")),
    *(
        row(op, draw(3, 9, low=-8, high=8))
        for op in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
    ),
    *(row(op, draw(3, 9, low=-8, high=8)) for op in ("TANH", "LOGISTIC", "ELU", "HARD_SWISH")),
    row("LOG_SOFTMAX", X),
    row("SOFTMAX", X, beta=0.7),
    row("LEAKY_RELU", X, alpha=0.2),
    row("PRELU", IMAGE, w(1, 1, 4)),
    row("GELU", X),
    row("GELU", X, approximate=True),
    row("FAKE_QUANT", X, min=-1.1, max=1.5, numBits=5),
]

STRIDES, UNIT = {"strideH": 2, "strideW": 3}, {"strideH": 1, "strideW": 1}
POOL = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 1}
VOLUME = draw(1, 4, 5, 3, 2)
LAYERS = [
    row(
        "CONV_2D",
        IMAGE,
        w(5, 3, 2, 4),
        w(5),
        padding=SAME,
        fusedActivationFunction=RELU6,
        **STRIDES,
    ),
    row("CONV_2D", IMAGE, w(6, 2, 2, 2), w(6), padding=VALID, dilationHFactor=3, **UNIT),
    row(
        "DEPTHWISE_CONV_2D", IMAGE, w(1, 3, 3, 8), w(8), padding=SAME, depthMultiplier=2, **STRIDES
    ),
    row("DEPTHWISE_CONV_2D", IMAGE, w(1, 3, 2, 4), w(4), padding=SAME, dilationWFactor=3, **UNIT),
    row(
        "CONV_3D",
        VOLUME,
        w(2, 3, 2, 2, 3),
        w(3),
        padding=SAME,
        strideD=2,
        dilationHFactor=2,
        **UNIT,
    ),
    row(
        "TRANSPOSE_CONV",
        [2, 13, 18, 3],
        w(3, 3, 4, 4),
        IMAGE,
        w(3),
        out=F32,
        padding=SAME,
        **STRIDES,
    ),
    row("TRANSPOSE_CONV", [2, 16, 17, 3], w(3, 3, 2, 4), IMAGE, out=F32, padding=VALID, **STRIDES),
    row(
        "CONV_3D_TRANSPOSE",
        [1, 8, 5, 3, 3],
        w(3, 2, 2, 3, 2),
        VOLUME,
        w(3),
        out=F32,
        strideD=2,
        **UNIT,
    ),
    row(
        "Convolution2DTransposeBias",
        IMAGE,
        w(3, 3, 4, 4),
        w(3),
        out=Tensor(shape=(2, 14, 12, 3)),
        custom=struct.pack("<3i", 1, 2, 2),
    ).within(kernels="xnnpack"),
    *(
        row(op, IMAGE, padding=SAME, **POOL)
        for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
    ),
    row("AVERAGE_POOL_2D", IMAGE, padding=VALID, fusedActivationFunction=RELU, **POOL),
    row("FULLY_CONNECTED", X, w(4, 15), w(4), fusedActivationFunction=RELU),
    row("FULLY_CONNECTED", X, w(4, 5), None, keepNumDims=True),
    row("BATCH_MATMUL", X, draw(3, 1, 4, 5), adjY=True),
    row("BATCH_MATMUL", X, w(3, 4), adjX=True),
    row("L2_NORMALIZATION", fed([[3.0, 4.0], [0.0, 0.0]])),
    # The reference kernel leaves out the last channel of each window.
    row("LOCAL_RESPONSE_NORMALIZATION", IMAGE, radius=1, bias=1.5, alpha=0.3, beta=0.6).within(
        kernels="xnnpack"
    ),
]

PLACEMENTS = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
MARGINS = [[0, 0], [1, 2], [4, 0]]
MOVEMENT = [
    *(
        row(op, IMAGE, [10, 4], **p)
        for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for p in PLACEMENTS
    ),
    row("RESIZE_NEAREST_NEIGHBOR", draw(1, 26, 6, 1), [22, 1], alignCorners=True),
    row("SPACE_TO_DEPTH", draw(2, 4, 6, 3), blockSize=2),
    row("DEPTH_TO_SPACE", draw(2, 2, 3, 8), blockSize=2),
    row("SPACE_TO_BATCH_ND", QIMAGE, [2, 3], [[1, 0], [2, 1]]),
    row("SPACE_TO_BATCH_ND", X, [2], [[1, 2]]),
    row("BATCH_TO_SPACE_ND", draw(12, 3, 2, 2), [2, 3], [[1, 0], [2, 1]]),
    row("BATCH_TO_SPACE_ND", draw(4, 3, 2), [2], [[0, 1]]),
    row("RESHAPE", X, [5, -1]),
    row("RESHAPE", X, fed([-1, 3])),
    row("RESHAPE", X, newShape=[6, 5]),
    row("RESHAPE", draw(1, 1), newShape=[0]),
    row("SQUEEZE", draw(1, 3, 1), squeezeDims=[-1]),
    row("SQUEEZE", draw(1, 3, 1)),
    row("EXPAND_DIMS", X, -2),
    row("SHAPE", X, out=I64, outType=4),
    row("RANK", X, out=I32),
    row("BROADCAST_ARGS", fed([2, 1, 5]), [3, 1]),
    row("BROADCAST_TO", Y, [2, 3, 4]),
    row("FILL", [2, 3], fed(1.5), out=F32),
    row("ZEROS_LIKE", X),
    row("RANGE", fed(7), -2, -4),
    row("RANGE", fed(0.5), 2.1, 0.25),
    row("TRANSPOSE", X, [2, 0, -2]),
    row("TILE", X, [1, 2, 3]),
    row("REVERSE_V2", X, [1, 2]),
    row("CONCATENATION", X, draw(2, 1, 5), axis=-2),
    row("PACK", X, POSITIVE, axis=-1, valuesCount=2),
    row("UNPACK", X, out=[F32] * 3, axis=1, num=3),
    row("SPLIT", 1, draw(2, 6), out=[F32] * 3, numSplits=3),
    row("SPLIT_V", X, [1, -1, 2], -1, out=[F32] * 3, numSplits=3),
    row("SLICE", X, [1, 0, 2], [1, -1, 2]),
    row("SLICE", X, fed([0, 1, 1]), fed([2, 1, -1])),
    row("STRIDED_SLICE", X, [0, -1, 9], [9, 0, -9], [1, -1, -2]),
    row("STRIDED_SLICE", X, [1, -9], [2, 0], [1, -1], endMask=2),
    row(
        "STRIDED_SLICE",
        X,
        [-1, 2, 3],
        [0, 1, 4],
        [1, -1, 1],
        shrinkAxisMask=1,
        beginMask=4,
        endMask=2,
    ),
    row("STRIDED_SLICE", X, [0, 0, 1], [0, 0, 4], [1, 1, 2], newAxisMask=1, ellipsisMask=2),
    row("STRIDED_SLICE", X, fed([0, -2, 1]), [2, 1, 3], [1, 1, 1], offset=True),
    row("PAD", X, MARGINS),
    row("PADV2", X, fed(MARGINS), 2.5),
    *(row("MIRROR_PAD", X, MARGINS, mode=mode) for mode in (0, 1)),
    row("DYNAMIC_UPDATE_SLICE", X, draw(2, 2, 3), fed([1, 5, 1])),
]

SEGMENTS = fed([[2, -1, 0], [0, 2, 2]])
INDEXING = [
    *(
        row(op, X, [0, -1, 2], keepDims=op < "R")
        for op in ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN")
    ),
    row("MEAN", INTS, 1),
    *(row(op, FLAGS, [0]) for op in ("REDUCE_ANY", "REDUCE_ALL")),
    row("CUMSUM", X, -2, exclusive=True, reverse=True),
    row("ARG_MAX", INTS, [-1], out=I32, outputType=2),
    row("ARG_MIN", q8(4, 9), [0], out=I64, outputType=4),
    row("TOPK_V2", INTS, 3, out=[I32, I32]),
    row("GATHER", X, fed([[2, 0], [1, 1]]), axis=1),
    row("GATHER", IMAGE, fed([[2, 0, 5], [1, 1, 4]], "int16"), axis=2, batchDims=1),
    row("GATHER_ND", X, fed([[1, 2], [0, 0]])),
    row("EMBEDDING_LOOKUP", fed([2, 0, 2]), w(4, 5), out=F32),
    row("REVERSE_SEQUENCE", X, fed([2, 3, 0, 1, 3]), seqDim=1, batchDim=2),
    row("ONE_HOT", fed([[0, 3], [-1, 4]]), 4, 2.0, -1.0, out=F32, axis=1),
    row("SCATTER_ND", fed([[1], [3], [1]]), draw(3, 2), [4, 2], out=F32),
    row("SPARSE_TO_DENSE", fed([[0, 1], [2, 0]]), [3, 2], fed([4.0, 5.0]), -1.0, out=F32),
    *(row(f"UNSORTED_SEGMENT_{op}", X, SEGMENTS, 4) for op in ("SUM", "PROD", "MAX", "MIN")),
    row("UNSORTED_SEGMENT_PROD", DIVISORS, [2, 0, -1, 2, 0], 4),
    row("SEGMENT_SUM", draw(4, 3), fed([0, 0, 1, 2])),
    row("MATRIX_DIAG", X),
    row("MATRIX_SET_DIAG", draw(2, 4, 3), draw(2, 3)),
    row("BUCKETIZE", INTS, out=I32, boundaries=[-4, 0, 2.5, 7]),
    row("WHERE", FLAGS, out=I64),
    row("UNIQUE", fed([4, 1, 4, 9, 1]), out=[I32, I32]),
]


def custom(op_type, *inputs, out, **options):
    return row(op_type, *inputs, out=out, custom=flexbuffers.Dumps(options))


_CORNERS = draw(12, 2, low=0, high=1).data
BOXES, SCORES = fed(np.hstack([_CORNERS, _CORNERS + 0.5])), draw(12, low=0, high=1)
DETECTOR = {
    "max_detections": 3,
    "max_classes_per_detection": 1,
    "num_classes": 2,
    "detections_per_class": 2,
    "nms_score_threshold": 0.0,
    "nms_iou_threshold": 0.4,
    "y_scale": 10.0,
    "x_scale": 8.0,
    "h_scale": 5,
    "w_scale": 4.0,
}
DETECTED = (
    draw(1, 12, 6),
    draw(1, 12, 3, low=0, high=1),
    const(np.hstack([_CORNERS, _CORNERS * 0 + 0.4])),
)
SIGNALS = [
    row("NON_MAX_SUPPRESSION_V4", BOXES, SCORES, 9, 0.3, 0.2, out=[I32, I32]),
    row("NON_MAX_SUPPRESSION_V5", BOXES, SCORES, 9, 0.3, 0.2, 0.0, out=[I32, F32, I32]),
    *(
        custom(
            "TFLite_Detection_PostProcess",
            *DETECTED,
            out=[F32] * 4,
            use_regular_nms=each,
            **DETECTOR,
        )
        for each in (False, True)
    ),
    row("RFFT2D", X, [4, 4], out=Tensor("complex64")),
    custom(
        "AudioSpectrogram", draw(50, 2), out=F32, window_size=12, stride=7, magnitude_squared=True
    ),
    custom(
        "Mfcc",
        draw(2, 3, 33, low=0),
        [16000],
        out=F32,
        lower_frequency_limit=20,
        upper_frequency_limit=4000,
        filterbank_channel_count=20,
        dct_coefficient_count=7,
    ).within(kernels="xnnpack"),
]


def lstm_weights(seed=0, coupled=False, peepholes=False, outputs=4):
    """For 5 features and 4 cells. Fewer outputs take a projection."""

    def gates(*shape, count=4, is_used=True):
        made = [w(*shape, seed=seed + len(shape) + count + gate) for gate in range(count)]
        return [
            each if is_used and (gate or not coupled) else None for gate, each in enumerate(made)
        ]

    projection = [w(outputs, 4), w(outputs)] if outputs < 4 else [None, None]
    return [
        *gates(4, 5),
        *gates(4, outputs),
        *gates(4, count=3, is_used=peepholes),
        *gates(4),
        *projection,
    ]


def lstm_states(outputs=4):
    return [variable(2, outputs), variable(2, 4)]


def rnn_weights(seed=0):
    return [w(4, 5, seed=seed), w(4, 4, seed=seed), w(4, seed=seed), variable(2, 4)]


GAINS = [w(4, seed=20 + gate) for gate in range(4)]
CELL = {"fusedActivationFunction": TANH, "cellClip": 0.4}
RECURRENT = [
    row("RNN", draw(2, 5), *rnn_weights(), fusedActivationFunction=RELU),
    row("UNIDIRECTIONAL_SEQUENCE_RNN", X, *rnn_weights(), fusedActivationFunction=RELU6),
    row(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        draw(3, 2, 5),
        *rnn_weights(),
        *rnn_weights(1),
        *[None] * 3,
        out=[F32, F32],
        timeMajor=True,
        fusedActivationFunction=TANH,
    ),
    row("LSTM", draw(2, 5), *lstm_weights(coupled=True, peepholes=True), *lstm_states(), **CELL),
    row("UNIDIRECTIONAL_SEQUENCE_LSTM", X, *lstm_weights(peepholes=True), *lstm_states(), **CELL),
    row(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        X,
        *lstm_weights(outputs=3),
        *lstm_states(3),
        *GAINS,
        projClip=0.3,
        **CELL,
    ),
    # With the batch first, LiteRT looks for the states of merged outputs in the wrong place.
    row(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        draw(3, 2, 5),
        *lstm_weights(),
        *lstm_weights(9, coupled=True),
        *lstm_states(),
        *lstm_states(),
        *[None] * 9,
        mergeOutputs=True,
        timeMajor=True,
        **CELL,
    ),
    row(
        "SVDF",
        draw(2, 5),
        w(6, 5),
        w(6, 4),
        w(3),
        variable(2, 24),
        rank=2,
        fusedActivationFunction=RELU,
    ),
]

FILTERS, DEPTHWISE, DENSE = weights(5, 3, 3, 4), weights(1, 3, 3, 4, axis=3), weights(5, 24)
UFILTERS = draw(5, 3, 3, 4, dtype="uint8").const.q(0.003, 140)
PROBABILITY, CONV = Tensor("int8").q(1 / 256, -128), {"padding": SAME, **STRIDES}
# LiteRT's reference kernels round in fixed point, and twice.
ROUNDED = [
    row(
        "CONV_2D",
        QIMAGE,
        FILTERS,
        bias(QIMAGE, FILTERS, 5),
        out=Q8,
        fusedActivationFunction=RELU,
        **CONV,
    ),
    row("CONV_2D", UIMAGE, UFILTERS, bias(UIMAGE, UFILTERS, 5), out=U8, **CONV),
    row("CONV_2D", WIMAGE, FILTERS, bias(WIMAGE, FILTERS, 5, "int64"), out=Q16, **CONV),
    row("DEPTHWISE_CONV_2D", QIMAGE, DEPTHWISE, bias(QIMAGE, DEPTHWISE, 4), out=Q8, **CONV),
    row(
        "TRANSPOSE_CONV", [2, 14, 18, 5], FILTERS, QIMAGE, bias(QIMAGE, FILTERS, 5), out=Q8, **CONV
    ),
    row("FULLY_CONNECTED", QIMAGE, DENSE, bias(QIMAGE, DENSE, 5), out=Q8),
    row("BATCH_MATMUL", q8(2, 3, 5), q8(2, 5, 4), out=Tensor("int8").q(0.1, 3)),
    *(
        row(op, QIMAGE, q8(4, seed=1).q(0.01, 9), out=Q8)
        for op in ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE")
    ),
    row("ADD", WIMAGE, draw(4, dtype="int16").q(5e-5), out=Q16),
    row("PRELU", QIMAGE, q8(1, 1, 4).const, out=Q8),
    row("LEAKY_RELU", QIMAGE, out=Q8, alpha=0.1),
    row("HARD_SWISH", QIMAGE, out=Q8),
    row("LOGISTIC", QIMAGE, out=PROBABILITY),
    row("SOFTMAX", QIMAGE, out=PROBABILITY, beta=1.0),
    row("MEAN", QIMAGE, [1, 2], out=Q8),
    row("RESIZE_BILINEAR", QIMAGE, [14, 12], halfPixelCenters=True),
    row("QUANTIZE", X, out=Q8),
    row("QUANTIZE", QIMAGE, out=U8),
    row("QUANTIZE", WIMAGE, out=Tensor("int32").q(3e-5, 2)),
    row("CONCATENATION", UIMAGE, UIMAGE.q(0.01, 100), out=U8, axis=3),
]
QUANTIZED = [
    *(each.within(steps=1) for each in ROUNDED),
    *(row("AVERAGE_POOL_2D", x, padding=SAME, **POOL) for x in (QIMAGE, UIMAGE, WIMAGE)),
    row("MAX_POOL_2D", QIMAGE, padding=SAME, fusedActivationFunction=RELU, **POOL),
    row("PAD", q8(2, 3, 5), MARGINS),
    row("LESS", q8(40), q8(40, seed=1).q(0.04, 1), out=BOOL),
    row(
        "DEQUANTIZE",
        draw(3, 4, dtype="int8").q([0.1, 0.2, 0.3, 0.4], [1, 2, 3, 4], axis=1),
        out=F32,
    ),
    row("DEQUANTIZE", draw(7, dtype="float16"), out=F32),
    row("EMBEDDING_LOOKUP", fed([2, 0, 2]), DENSE, out=F32),
    # In a float layer, uint8 is an old spelling of int8. LiteRT also rounds the activations.
    row("EMBEDDING_LOOKUP", fed([2, 0, 2]), UFILTERS.q(0.003), out=F32),
    row("CONV_2D", IMAGE, UFILTERS.q(0.003), w(5), **CONV).within(tolerance=0.01),
]

ROWS = [*ELEMENTWISE, *LAYERS, *MOVEMENT, *INDEXING, *SIGNALS, *RECURRENT, *QUANTIZED]

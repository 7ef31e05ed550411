"""The causes for which glowpy and ONNX Runtime may differ at a node.

Each looks at one node and the values that ONNX Runtime had there. It gives whether it applies, or
a mask of the elements of the result to which it does.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

from tests.fuzzing.onnx_damage import messages

ELEMENTWISE = str.split(
    "Abs Acos Acosh Add Affine And Asin Asinh Atan Atanh Binarizer Cast Ceil Celu Clip Cos Cosh "
    "Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf"
    " IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or PRelu "
    "ParametricSoftplus Pow Reciprocal Relu Round ScaledTanh Selu Shrink Sigmoid Sign Sin Sinh "
    "Softplus Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor"
)
# They only copy, or IEEE settles their result for every float.
_EXACT = str.split(
    "Abs Ceil Concat Constant ConstantOfShape DepthToSpace Equal Expand Flatten Floor Gather "
    "GatherElements GatherND Greater GreaterOrEqual Identity IsInf IsNaN Less LessOrEqual Neg Pad"
    " Reshape Round Shape Size Slice SpaceToDepth Split Sqrt Squeeze Tile Transpose Trilu "
    "Unsqueeze Where"
)
_RANDOM = "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"
_UNKNOWN = np.empty(0)


class Site(NamedTuple):
    node: NodeProto
    opset: int
    values: dict
    """By name. Those inside a body are known only if they are constants."""
    answers: dict
    """glowpy's outputs."""

    def input(self, place):
        names = self.node.input[place : place + 1]
        return self.values.get(names[0], _UNKNOWN) if names else _UNKNOWN

    @property
    def inputs(self):
        return [self.values[name] for name in self.node.input if name in self.values]

    @property
    def result(self):
        return self.values.get(self.node.output[0], _UNKNOWN)

    def attribute(self, name, default=None):
        found = (helper.get_attribute_value(a) for a in self.node.attribute if a.name == name)
        return next(found, default)


class Cause(NamedTuple):
    name: str
    operators: Collection[str] | None
    """None for any."""
    applies: Callable[[Site], object]
    outputs: slice = slice(None)
    reaches_shapes: bool = False


CAUSES = []


def _cause(operators=None, **scope):
    def register(applies):
        CAUSES.append(Cause(applies.__name__, operators and operators.split(), applies, **scope))
        return applies

    return register


@_cause(f"{_RANDOM} Dropout")
def random(site):
    return site.node.op_type != "Dropout" or site.input(2).any()


@_cause()
def extreme_floats(site):
    """ONNX seldom says what comes of NaN or infinity, and rounding swamps a sum with 1e30 in it."""
    if site.node.op_type in _EXACT:
        return False
    settings = [np.array([a.f, *a.floats]) for a in messages(site.node, AttributeProto)]
    settings += map(numpy_helper.to_array, messages(site.node, TensorProto))
    if any(_is_extreme(setting).any() for setting in settings):
        return True
    masks = list(map(_is_extreme, site.inputs))
    if site.node.op_type in ELEMENTWISE:
        return np.any(np.broadcast_arrays(False, *masks), axis=0)
    return any(mask.any() for mask in masks)


def _is_extreme(x):
    if x.dtype.kind != "f":
        return np.False_
    return (x != 0) & ~((abs(x.astype(float)) > 1e-30) & (abs(x.astype(float)) < 1e8))


@_cause()
def rounded_tie(site):
    """A few values may round either way."""
    operator, wanted = site.node.op_type, site.result
    got = site.answers.get(site.node.output[0], _UNKNOWN)
    if not _quantizes(operator) or wanted.dtype.kind not in "iu" or got.shape != wanted.shape:
        return False
    is_near = abs(got.astype(int) - wanted) == 1
    return is_near & (is_near.sum() <= 1 + is_near.size // 4)


@_cause()
def scale_of_zero(site):
    scales = [x for x in site.inputs[1:] if x.dtype.kind == "f" and x.ndim < 2]
    return _quantizes(site.node.op_type) and not all(scale.all() for scale in scales)


def _quantizes(operator):
    return operator.startswith(("QLinear", "QGemm", "QuantizeLinear", "DynamicQuantizeLinear"))


@_cause("Dropout", outputs=slice(1, 2))
def old_dropout_mask(site):
    """ONNX Runtime fills it with zeros."""
    return site.opset < 12


@_cause("OneHot")
def old_negative_index(site):
    """Before opset 11 it is off. ONNX Runtime wraps it."""
    return site.opset < 11 and (site.input(0) < 0).any()


@_cause("ConvTranspose", reaches_shapes=True)
def filter_shorter_than_stride(site):
    """ONNX asks for the input's size times the stride all the same."""
    sizes = np.array(site.input(1).shape[2:])
    spans = (sizes - 1) * site.attribute("dilations", 1) + 1
    is_same = site.attribute("auto_pad", b"").startswith(b"SAME_")
    return is_same and np.any(spans < site.attribute("strides", 1))


@_cause("QGemm MatMulIntegerToFloat DynamicQuantizeMatMul")
def sum_of_no_products(site):
    """ONNX Runtime leaves it unwritten."""
    return site.input(0).size == 0


@_cause("RNN GRU LSTM DynamicQuantizeLSTM")
def sequence_of_no_steps(site):
    """ONNX Runtime leaves the last state unwritten."""
    return site.result.size == 0


@_cause("DynamicQuantizeLSTM QAttention")
def saturating_pair(site):
    """Without VNNI, ONNX Runtime sums two products of uint8 and int8 in 16 bits."""
    weights = [abs(w.astype(int)) for w in map(site.input, (1, 2)) if w.dtype == np.int8]
    return any((w[..., :-1:2, :] + w[..., 1::2, :] > 128).any() for w in weights)


@_cause("MaxPool NhwcMaxPool AveragePool QLinearAveragePool LpPool", reaches_shapes=True)
def rounded_window_count(site):
    """ONNX Runtime counts the windows in a float32."""
    return max(site.attribute("strides") or [1]) > 2**24


@_cause("ReduceMean")
def mean_of_nothing(site):
    """ONNX Runtime gives 0."""
    return site.input(0).size == 0


@_cause("MeanVarianceNormalization")
def variance_of_zero(site):
    """ONNX adds 1e-9 to the deviation, and ONNX Runtime divides 0 by 0."""
    return np.isnan(site.result) & np.isfinite(site.input(0)).all()


@_cause("AffineGrid")
def axis_of_one_pixel(site):
    """ONNX's own function body divides 0 by 0."""
    return site.attribute("align_corners", 0) and 1 in site.input(1)[2:]


@_cause("Pow ReduceLogSum")
def no_integer_holds_it(site):
    result = site.result
    return result.dtype.kind == "i" and result == np.iinfo(result.dtype).min


@_cause("ReduceMean")
def wrapping_sum(site):
    """ONNX Runtime sums int64 in a double."""
    return site.input(0).dtype == np.int64 and abs(site.input(0).astype(float)).sum() > 2**53


@_cause("QGemm")
def wrapping_bias(site):
    """ONNX Runtime adds it to the sums in an int32."""
    bias = site.input(6)
    return bias.size and abs(bias.astype(float)) > 2**31 - 2**24


@_cause("Inverse")
def singular_matrix(site):
    """Which of its elements are infinite, and which NaN, depends on the order of elimination."""
    return ~np.isfinite(site.result)


@_cause("Pow")
def rounded_power(site):
    """ONNX Runtime computes it in a double."""
    return site.result.dtype == np.int64 and abs(site.result.astype(float)) > 2**53


@_cause("Normalizer")
def wrapping_square(site):
    """ONNX Runtime squares an integer before it converts it."""
    x = site.input(0)
    return x.dtype.kind == "i" and (x.astype(float) ** 2 > np.iinfo(x.dtype).max).any()


@_cause("ReduceMean")
def cancelling_mean(site):
    """It is all rounding noise, which a later node may magnify."""
    x = site.input(0)
    return x.dtype.kind == "f" and x.size and abs(site.result) < 1e-6 * abs(x).mean()


@_cause("ReduceLogSum")
def cancelling_sum(site):
    """Rounding decides its sign."""
    return (site.input(0) < 0).any() and (site.input(0) > 0).any() and ~(site.result > -10)


@_cause("MelWeightMatrix")
def edges_in_the_wrong_order(site):
    return (site.input(3) >= site.input(4)).any()


@_cause("SkipLayerNormalization", outputs=slice(2, 3))
def cancelling_variance(site):
    """ONNX Runtime subtracts the squared mean, so its inverse deviation loses digits."""
    names = site.node.output[1:3]
    mean, inverse = (site.values.get(name, 0) for name in names) if len(names) == 2 else (0, 0)
    return np.abs(mean * inverse) > 30

"""Builds TFLite files with the schema's object API."""

from dataclasses import dataclass, field, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_OPTIONS = {name.lower(): name for name in vars(schema) if name.endswith("Options")}
_OTHER_OPTIONS = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("SUM", "MEAN"), "Reducer"),
    **{f"REDUCE_{name}": "Reducer" for name in ("PROD", "MAX", "MIN", "ANY", "ALL")},
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU1, RELU6, TANH = 1, 2, 3, 4


@dataclass(frozen=True, eq=False)
class Tensor:
    """With `data` it is a constant, unless it is fed."""

    dtype: str = "float32"
    shape: tuple = ()
    data: np.ndarray | None = None
    is_fed: bool = False
    quantization: dict | None = None
    fields: dict = field(default_factory=dict)

    def q(self, scale, zero_point=0, axis=0):
        scale = np.atleast_1d(np.float32(scale))
        zeros = np.broadcast_to(np.int64(zero_point), scale.shape).copy()
        return replace(
            self, quantization={"scale": scale, "zeroPoint": zeros, "quantizedDimension": axis}
        )

    def but(self, **fields):
        return replace(self, fields=self.fields | fields)

    @property
    def const(self):
        return replace(self, is_fed=False)


def const(data, dtype=None):
    data = np.asarray(data, dtype)
    if dtype is None and not isinstance(data, np.generic):
        data = data.astype({"i": "int32", "f": "float32"}.get(data.dtype.kind, data.dtype))
    return Tensor(data.dtype.name, data.shape, data)


def fed(data, dtype=None):
    return replace(const(data, dtype), is_fed=True)


def draw(*shape, dtype="float32", low=None, high=None, seed=0):
    """A fed tensor. Integers fill their type's range, and floats lie in `[-2, 2]`."""
    random, dtype = np.random.default_rng([seed, *shape]), np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
        return fed(random.integers(low, high, shape, endpoint=True), dtype)
    values = random.uniform(-2 if low is None else low, 2 if high is None else high, shape)
    return fed(values > 0 if dtype.kind == "b" else values, dtype)


def variable(*shape, dtype="float32"):
    return Tensor(dtype, shape).but(isVariable=True)


def table(name, /, **fields):
    made = getattr(schema, f"{name}T")()
    assert fields.keys() <= vars(made).keys(), fields
    vars(made).update(fields)
    return made


class File:
    def __init__(self):
        self.model = table("Model", version=3, operatorCodes=[], subgraphs=[], signatureDefs=[])
        self.model.buffers = [table("Buffer")]

    def graph(self):
        return Subgraph(self.model)

    def serialized(self):
        return packed(self.model)


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Subgraph:
    """Its methods take tensors or the indices that they have been given, and return indices."""

    def __init__(self, model):
        self._model, self.index, self.feeds = model, len(model.subgraphs), {}
        self.table = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.subgraphs.append(self.table)

    def add(self, tensor, name=None):
        if tensor is None or isinstance(tensor, int):
            return -1 if tensor is None else tensor
        tensor = tensor if isinstance(tensor, Tensor) else const(tensor)
        index = len(self.table.tensors)
        name = name or f"t{index}"
        made = table("Tensor", name=name.encode(), shape=list(tensor.shape), hasRank=True)
        made.type = getattr(schema.TensorType, tensor.dtype.upper())
        made.quantization = tensor.quantization and table(
            "QuantizationParameters", **tensor.quantization
        )
        if tensor.is_fed:
            self.table.inputs.append(index)
            self.feeds[name] = tensor.data
        elif tensor.data is not None:
            made.buffer = len(self._model.buffers)
            self._model.buffers.append(table("Buffer", data=tensor.data.reshape(-1).view(np.uint8)))
        vars(made).update(tensor.fields)
        self.table.tensors.append(made)
        return index

    def op(self, op_type, *inputs, out=None, name=None, custom=None, between=(), **options):
        """`out` is a tensor or a list of them, by default of the first input's type."""
        inputs = list(map(self.add, inputs))
        if out is None:
            like = self.table.tensors[inputs[0]]
            out = Tensor().but(type=like.type, quantization=like.quantization)
        outputs = [self.add(each, name) for each in (out if isinstance(out, list) else [out])]
        operator = table(
            "Operator", inputs=inputs, outputs=outputs, intermediates=list(map(self.add, between))
        )
        operator.opcodeIndex = len(self._model.operatorCodes)
        number = getattr(schema.BuiltinOperator, "CUSTOM" if custom is not None else op_type)
        code = table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
        code.version = 2 if op_type == "BROADCAST_TO" else 1
        if custom is not None:
            code.customCode, operator.customOptions = op_type.encode(), list(custom)
        elif found := _OPTIONS.get(
            f"{_OTHER_OPTIONS.get(op_type, op_type)}Options".replace("_", "").lower()
        ):
            union = "" if hasattr(schema.BuiltinOptions, found) else "2"
            kind = getattr(getattr(schema, f"BuiltinOptions{union}"), found)
            vars(operator).update(
                {
                    f"builtinOptions{union}Type": kind,
                    f"builtinOptions{union}": table(found, **options),
                }
            )
        else:
            assert not options
        self._model.operatorCodes.append(code)
        self.table.operators.append(operator)
        return outputs if isinstance(out, list) else outputs[0]

    def give(self, *outputs):
        self.table.outputs = list(map(self.add, outputs))
        return self

    def sign(self, key, inputs, outputs):
        """Each maps names to indices."""

        def aliases(ports):
            return [table("TensorMap", name=n.encode(), tensorIndex=i) for n, i in ports.items()]

        signature = table("SignatureDef", signatureKey=key.encode(), subgraphIndex=self.index)
        signature.inputs, signature.outputs = aliases(inputs), aliases(outputs)
        self._model.signatureDefs.append(signature)
        return self.give(*dict.fromkeys(outputs.values()))

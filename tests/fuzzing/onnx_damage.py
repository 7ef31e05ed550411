"""Damage that leaves an ONNX model a sound protobuf, so that it gets past the parser."""

import math
from collections import defaultdict
from functools import cache

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, defs, helper, numpy_helper

from glowpy.importer.onnx.registry import supported_operators
from tests.fuzzing import damage
from tests.fuzzing.damage import REALS, STRINGS, integer

DATA_FILE, DATA = "weights.bin", bytes(range(64)) * 64
"""What lies beside each model."""
_USUAL_KINDS = ("FLOAT", "INT64", "INT32", "BOOL", "DOUBLE", "FLOAT16", "UINT8", "INT8")
_WORDS = "SAME_UPPER SAME_LOWER VALID linear cubic nearest reflect edge wrap add mul max min none"


def in_model(random, model):
    for _ in damage.several(random):
        # A mutation that finds nothing to work on returns False.
        while random.choices(list(_WEIGHTS), _WEIGHTS.values())[0](random, model) is False:
            pass


def messages(message, kind=object):
    if isinstance(message, kind):
        yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from messages(inner, kind)


def _on(kind):
    """The mutation is given one message of this kind, from anywhere in the model."""

    def decorate(mutate):
        def mutation(random, model):
            found = list(messages(model, kind))
            return bool(found) and mutate(random, model, random.choice(found))

        return mutation

    return decorate


def _names(model):
    nodes = messages(model, NodeProto)
    return ["", *(name for node in nodes for name in (*node.input, *node.output))]


def _scalar(random, model, field, old):
    if field.enum_type:
        return random.choice(field.enum_type.values).number
    if field.type == field.TYPE_STRING:
        return random.choice(random.choice((_names(model), _names(model), STRINGS)))
    if field.type == field.TYPE_BYTES:
        return random.choice((damage.in_bytes(random, old), random.choice(_WORDS.split()).encode()))
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return random.choice(REALS)
    dtype = {field.TYPE_INT32: np.int32, field.TYPE_UINT64: np.uint64}.get(field.type, np.int64)
    return _wrapped(integer(random, old), dtype).item()


def _wrapped(number, dtype):
    return np.array(number % 2**64, np.uint64).astype(dtype)


def _change_field(random, model, message, field):
    held = getattr(message, field.name)
    if not field.is_repeated:
        if not field.message_type:
            setattr(message, field.name, _scalar(random, model, field, held))
        elif message.HasField(field.name):
            message.ClearField(field.name)
        else:
            held.SetInParent()
    elif field.message_type:
        damage.in_list(random, held, lambda: field.message_type._concrete_class())
    elif held and random.random() < 0.65:
        place = random.randrange(len(held))
        held[place] = _scalar(random, model, field, held[place])
    else:
        blank = b"" if field.type == field.TYPE_BYTES else 0
        damage.in_list(random, held, lambda: _scalar(random, model, field, blank))


@_on(object)
def _any_field(random, model, message):
    present = [field for field, _ in message.ListFields()]
    fields = present if present and random.random() < 0.8 else message.DESCRIPTOR.fields
    _change_field(random, model, message, random.choice(fields))


@_on(AttributeProto)
def _attribute_value(random, model, attribute):
    fields = [field for field, _ in attribute.ListFields() if field.name not in ("name", "type")]
    return bool(fields) and _change_field(random, model, attribute, random.choice(fields))


@cache
def _attributes():
    """The name and type of each that an operator has at any opset."""
    found = defaultdict(set)
    for schema in defs.get_all_schemas_with_history():
        found[schema.name].update(
            (each.name, int(each.type)) for each in schema.attributes.values()
        )
    return found


@_on(NodeProto)
def _new_attribute(random, model, node):
    given = {attribute.name for attribute in node.attribute}
    if not (absent := [each for each in _attributes()[node.op_type] if each[0] not in given]):
        return False
    name, type = random.choice(sorted(absent))
    attribute = node.attribute.add(name=name, type=type)
    holder = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings"}
    field = AttributeProto.DESCRIPTOR.fields_by_name[holder.get(type, "i")]
    if type == AttributeProto.INTS:
        attribute.ints.extend([random.choice((0, 1, 2))] * random.choice((1, 2, 2, 3, 4)))
    return _change_field(random, model, attribute, field)


@_on(NodeProto)
def _wiring(random, model, node):
    name = random.choice(("input", "input", "output"))
    _change_field(random, model, node, NodeProto.DESCRIPTOR.fields_by_name[name])


@_on(NodeProto)
def _operator(random, model, node):
    node.domain, _, node.op_type = random.choice(supported_operators()).rpartition(".")
    known = {name for name, _ in _attributes()[node.op_type]}
    kept = [attribute for attribute in node.attribute if attribute.name in known]
    node.CopyFrom(NodeProto(**_fields(node) | {"attribute": kept}))


def _fields(message):
    return {field.name: value for field, value in message.ListFields()}


def _opset(random, model):
    if not model.opset_import:
        return False
    random.choice(model.opset_import).version = random.randrange(6, 31)
    return True


def _array(tensor):
    """None if earlier damage has made it unreadable."""
    try:
        is_plain = not tensor.data_location and tensor.data_type != TensorProto.STRING
        return numpy_helper.to_array(tensor).copy() if is_plain else None
    except (ValueError, TypeError, KeyError, MemoryError):
        return None


def _store(tensor, array):
    name = tensor.name if isinstance(tensor.name, str) else ""
    tensor.CopyFrom(numpy_helper.from_array(array, name))


@_on(TensorProto)
def _element(random, model, tensor):
    if (array := _array(tensor)) is None or not array.size:
        return False
    place = random.randrange(array.size)
    if array.dtype.kind in "iu":
        array.flat[place] = _wrapped(integer(random, int(array.flat[place])), array.dtype)
    else:
        array.flat[place] = np.array(random.choice(REALS)).astype(array.dtype)
    return _store(tensor, array)


def _reshaped(random, shape):
    shape = list(shape)
    if shape and random.random() < 0.6:
        shape[random.randrange(len(shape))] = random.choice((0, 0, 1, 1, 2, 3, 5))
    else:
        damage.in_list(random, shape, lambda: random.choice((0, 1, 1, 2)))
    return shape


@_on(TensorProto)
def _tensor_shape(random, model, tensor):
    array, shape = _array(tensor), _reshaped(random, tensor.dims)
    if array is None or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > 1e5:
        return False
    return _store(tensor, np.resize(array, shape))


@_on(GraphProto)
def _input_shape(random, model, graph):
    if not graph.input:
        return False
    dims = random.choice(graph.input).type.tensor_type.shape.dim
    sizes = _reshaped(random, [dim.dim_value for dim in dims])
    del dims[:]
    for size in sizes:
        dims.add(dim_value=size)
    return _undeclare_outputs(model)


def _one_size_everywhere(random, model):
    """So that the shapes still agree."""
    dims = [dim for info in model.graph.input for dim in info.type.tensor_type.shape.dim]
    if not dims:
        return False
    old, new = random.choice(dims).dim_value, random.choice((0, 0, 1, 1, 2, 5, 17, "n", "n"))
    for dim in (dim for dim in dims if dim.dim_value == old):
        setattr(dim, "dim_param" if new == "n" else "dim_value", new)
    for tensor in model.graph.initializer:
        if new != "n" and old in tensor.dims and (array := _array(tensor)) is not None:
            shape = [new if size == old else size for size in array.shape]
            _store(tensor, np.resize(array, shape) if math.prod(shape) < 1e5 else array)
    return _undeclare_outputs(model)


def _one_number_everywhere(random, model):
    """So that a huge window, say, comes with padding and a stride to match."""
    lists = [attribute.ints for attribute in messages(model, AttributeProto) if attribute.ints]
    number, place = integer(random), random.randrange(2)
    for ints in lists:
        for index in range(place, len(ints), 2):
            ints[index] = number
    return bool(lists) and _undeclare_outputs(model)


def _kind(random, model):
    """Of one tensor, or of all that share its kind."""
    types = [info.type.tensor_type for info in model.graph.input]
    holders = [(type, "elem_type") for type in types]
    holders += [(tensor, "data_type") for tensor in messages(model, TensorProto)]
    if not holders:
        return False
    first = random.choice(holders)
    alike = [holder for holder in holders if getattr(*holder) == getattr(*first)]
    names = _USUAL_KINDS if random.random() < 0.8 else TensorProto.DataType.keys()
    new = TensorProto.DataType.Value(random.choice(names))
    for message, field in random.choice(([first], alike)):
        is_numeric = new not in (TensorProto.UNDEFINED, TensorProto.STRING)
        if field == "data_type" and is_numeric and (array := _array(message)) is not None:
            _store(message, array.real.astype(float).astype(helper.tensor_dtype_to_np_dtype(new)))
        else:
            setattr(message, field, new)
    return _undeclare_outputs(model)


def _undeclare_outputs(model):
    """Or ONNX Runtime would refuse the model, and give no answer to compare with."""
    for info in model.graph.output:
        info.ClearField("type")


@_on(TensorProto)
def _external_data(random, model, tensor):
    entries = {"location": DATA_FILE, "offset": "0", "length": str(len(tensor.raw_data))}
    oddities = (*STRINGS, ".", "model.onnx", "1e3", "9" * 5000, str(integer(random)))
    entries[random.choice([*entries, "checksum", "detached"])] = random.choice(oddities)
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)


def _into_function(random, model):
    """Later damage then meets the function, its call and its references to attributes."""
    if not model.graph.node:
        return False
    node, name = random.choice(model.graph.node), f"f{len(model.functions)}"
    inputs, outputs = (
        list(dict.fromkeys(filter(None, side))) for side in (node.input, node.output)
    )
    function = model.functions.add(
        name=name, domain="own", input=inputs, output=outputs, opset_import=model.opset_import
    )
    inner = function.node.add(**_fields(node) | {"attribute": []})
    for attribute in node.attribute:
        function.attribute.append(attribute.name)
        inner.attribute.add(name=attribute.name, type=attribute.type, ref_attr_name=attribute.name)
    call = {"op_type": name, "domain": "own", "input": inputs, "output": outputs}
    node.CopyFrom(NodeProto(**_fields(node) | call))
    model.opset_import.add(domain="own", version=1)
    return _any_field(random, function)


def _into_branch(random, model):
    graph = model.graph
    outputs = [info.name for info in graph.output]
    arm = GraphProto(name="arm", node=graph.node, output=graph.output)
    del graph.node[:]
    for info in graph.output:
        info.name += "'"
    graph.initializer.append(numpy_helper.from_array(np.array(True), f"is {outputs}"))
    results = [info.name for info in graph.output]
    graph.node.append(
        helper.make_node("If", [f"is {outputs}"], results, then_branch=arm, else_branch=arm)
    )
    return _any_field(random, model)


_WEIGHTS = {
    _any_field: 12,
    _attribute_value: 20,
    _new_attribute: 12,
    _wiring: 7,
    _operator: 4,
    _opset: 3,
    _element: 16,
    _tensor_shape: 10,
    _input_shape: 10,
    _one_size_everywhere: 8,
    _one_number_everywhere: 4,
    _kind: 3,
    _external_data: 1,
    _into_function: 2,
    _into_branch: 1,
}

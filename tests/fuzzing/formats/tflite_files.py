"""TFLite files. LiteRT judges none, since it does not survive them."""

import copy

import numpy as np

from tests.fuzzing import damage
from tests.importer.tflite import models
from tests.importer.tflite.files import schema
from tests.importer.tflite.rows import ROWS

_MODELS = (
    models.network,
    lambda: models.network(models.sparse),
    models.open_shapes,
    models.control_flow,
    models.streaming,
    models.signatures,
)
_NUMBERS = (int, np.integer)


def tflite_file(trial):
    random = trial.random
    file, feeds = random.choice(_MODELS)() if random.random() < 0.3 else random.choice(ROWS).file()
    trial.run(trial.write("model.tflite", _damaged(random, file)), feeds)


def _damaged(random, file):
    if random.random() < 0.25:
        return damage.in_bytes(random, file.serialized())
    whole = file.model
    while True:
        file.model = copy.deepcopy(whole)
        for _ in damage.several(random):
            _change(random, file.model)
        try:
            return file.serialized()
        except (TypeError, OverflowError):
            continue  # A number does not fit its field.


def _change(random, model):
    graph = random.choice(model.subgraphs or [None])
    if random.random() < 0.2 and graph and (constants := _constants(model, graph)):
        data = random.choice(constants)
        data[random.randrange(data.size)] = np.int64(damage.integer(random)).astype(data.dtype)
        return
    fields = [
        (table, name)
        for table in _tables(model)
        for name, x in vars(table).items()
        if x is not None
    ]
    # Options are few, and most can go wrong there.
    weights = [8 if "Options" in type(table).__name__ else 1 for table, _ in fields]
    ((table, name),) = random.choices(fields, weights)
    setattr(table, name, _other(random, getattr(table, name)))


def _other(random, value):
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list):
        if value and random.random() < 0.6:
            place = random.randrange(len(value))
            value[place] = _other(random, value[place]) or (
                0 if isinstance(value[place], _NUMBERS) else value[place]
            )
        elif value:
            damage.in_list(random, value, lambda: random.choice(value))
        return value
    if isinstance(value, float):
        return random.choice(damage.REALS)
    if isinstance(value, bytes):
        return random.choice(damage.STRINGS).encode()
    if isinstance(value, _NUMBERS):
        return not value if isinstance(value, bool) else damage.integer(random, int(value))
    return None


def _constants(model, graph):
    """Those of int32, which give axes and sizes."""
    used = {
        tensor.buffer for tensor in graph.tensors or () if tensor.type == schema.TensorType.INT32
    }
    found = (buffer.data for index, buffer in enumerate(model.buffers) if index in used)
    return [
        x.view(np.int32) for x in found if isinstance(x, np.ndarray) and x.size and x.size % 4 == 0
    ]


def _tables(table):
    yield table
    for value in vars(table).values():
        for inner in value if isinstance(value, list) else [value]:
            if hasattr(inner, "Pack"):
                yield from _tables(inner)

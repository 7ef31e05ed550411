"""ONNX files, whose answers are held to ONNX Runtime's."""

import numpy as np

from tests.fuzzing import damage, onnx_damage, originals
from tests.fuzzing.judging import judge


def onnx_file(trial):
    model, usual_feeds = originals.draw(trial.random)
    trial.write(onnx_damage.DATA_FILE, onnx_damage.DATA)
    path = trial.write("model.onnx", damaged(trial.random, model))
    return judge(path, *trial.run(path, usual_feeds))


def damaged(random, model):
    if random.random() < 0.15:
        return damage.in_bytes(random, model.SerializeToString())
    with np.errstate(all="ignore"):
        onnx_damage.in_model(random, model)
    return model.SerializeToString()

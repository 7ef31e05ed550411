"""A TFLite model as a snapshot: the whole file, beside what its variables hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from glowpy.errors import GlowError
from glowpy.importer.tflite.model import TfliteModel, parse_model
from glowpy.support.arrays import Array, bytes_of

_FILE, _VARIABLE = "file", "variables/"


def serialize(
    model: TfliteModel, variables: Mapping[str, Array]
) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """Weights and notes. As bytes, variables are written after the file, which stays aligned."""
    weights = {_VARIABLE + name: bytes_of(data) for name, data in variables.items()}
    signature = [] if model.signature_name is None else [model.signature_name]
    notes = {"signature": signature, "chosen": list(model.chosen or ())}
    return {_FILE: model.file.data, **weights}, notes


def deserialize(weights: Mapping[str, Array], notes: Mapping[str, Sequence[str]]) -> TfliteModel:
    if _FILE not in weights:
        raise GlowError("the saved model lacks its TensorFlow Lite file")
    return parse_model(
        weights[_FILE],
        None,
        signature_name=next(iter(notes["signature"]), None),
        chosen=notes["chosen"] or None,
        variables={
            name.removeprefix(_VARIABLE): weights[name] for name in weights if name != _FILE
        },
    )

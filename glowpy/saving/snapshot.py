"""What is saved or pickled of a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from xxhash import xxh3_128_hexdigest

from glowpy.errors import GlowError
from glowpy.support.arrays import Array
from glowpy.support.digests import digest_of
from glowpy.support.mapped_files import contents_digest

_NOTES: dict[str, dict[str, type]] = {
    "onnx": {"unneeded": list},
    "tflite": {"signature": list, "chosen": list},
    "function": {"outputs": list},
    "graph": {"outputs": list, "graph_outputs": dict, "starts_as": dict},
    "nested_graph": {"outputs": list},
}
"""The notes that each kind of snapshot has. Each note lists or maps names."""


@dataclass(frozen=True)
class Snapshot:
    """A model's source, from which any machine can compile it. It holds nothing compiled."""

    kind: Literal["onnx", "tflite", "graph", "nested_graph", "function"]
    structure: bytes
    """The model without its weights, as ONNX's protobuf or as IR or graph text. A TFLite file
    is not taken apart, and is one of the weights."""
    weights: Mapping[str, Array]
    """The weights by name. Only their bytes count, since the structure has their types."""
    notes: Mapping[str, Any]
    """What the structure has no place for, as JSON can hold it."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options among `glowpy.options.SAVED` that were given."""

    def digest(self) -> str:
        weights = [(name, contents_digest(array)) for name, array in self.weights.items()]
        return digest_of(self.kind, xxh3_128_hexdigest(self.structure), weights, self.notes)

    @property
    def is_well_formed(self) -> bool:
        """Whether the fields that a file gives as JSON have their types."""
        if not (isinstance(self.notes, dict) and isinstance(self.options, dict)):
            return False
        forms = {name: type(note) for name, note in self.notes.items()}
        return forms == _NOTES.get(str(self.kind)) and all(
            isinstance(name, str)
            for note in self.notes.values()
            for name in (note.values() if isinstance(note, dict) else note)
        )


def damaged(problem: str, where: str | None = None) -> GlowError:
    return GlowError(f"{problem}; copy or save it again", where)

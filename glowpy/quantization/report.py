"""What quantizing did to each layer and to the outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from glowpy.support.formatting import table

Status = Literal["quantized", "excluded", "sensitive"]


@dataclass(frozen=True)
class LayerReport:
    name: str
    kind: str
    status: Status
    """An excluded or sensitive layer is left in float."""
    error: float | None
    """The error of its quantized result, given exact inputs. None if it is excluded."""
    sensitivity: float | None
    """The worst output's error when it alone is quantized, if max_error needed a ranking."""


@dataclass(frozen=True)
class Report:
    layers: Sequence[LayerReport]
    outputs: Mapping[str, float]
    """Each output's error on the calibration data."""

    def __str__(self) -> str:
        count = sum(layer.status == "quantized" for layer in self.layers)
        lines = [self._table(), f"{count} of {len(self.layers)} layers are quantized."]
        lines += (f"The error of {name!r} is {error:.3%}." for name, error in self.outputs.items())
        return "\n".join(filter(None, lines))

    def _table(self) -> str:
        columns: dict[str, list[str]] = {
            "layer": [layer.name for layer in self.layers],
            "kind": [layer.kind for layer in self.layers],
            "status": [layer.status for layer in self.layers],
            "error": [_share(layer.error) for layer in self.layers],
            "sensitivity": [_share(layer.sensitivity) for layer in self.layers],
        }
        filled = [[title, *cells] for title, cells in columns.items() if any(cells)]
        return table("<<<>>"[: len(filled)], zip(*filled, strict=True))


def _share(error: float | None) -> str:
    return "" if error is None else f"{error:.3%}"

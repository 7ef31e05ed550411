"""What a session tells about its model."""

from __future__ import annotations

from typing import NamedTuple


class NodeArg:
    """An input or an output."""

    def __init__(self, name: str, type: str, shape: list[int | str | None]) -> None:
        self.name = name
        self.type = type
        """Such as "tensor(float)"."""
        self._shape = tuple(shape)

    @property
    def shape(self) -> list[int | str | None]:
        """A new list each time, since scripts fill in the sizes that it leaves open."""
        return list(self._shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeArg) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]

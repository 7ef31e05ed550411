"""A file and the choice of one of its signatures."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from glowpy.errors import GlowError, located, unknown
from glowpy.importer.tflite.options import op_type_of
from glowpy.importer.tflite.schema import numbers, text, unpack
from glowpy.importer.tflite.tensors import File, Tensor
from glowpy.support.arrays import Array
from glowpy.support.names import Names
from glowpy.types.tensors import TensorType


class Signature(NamedTuple):
    subgraph: int
    inputs: Mapping[str, int]
    """The index of each one's tensor, in the subgraph's order."""
    outputs: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class TfliteModel:
    file: File
    where: str | None = None
    signature_name: str | None = None
    chosen: Sequence[str] | None = None
    """The tensors that take the place of the signature's outputs."""
    variables: Mapping[str, Array] = field(default_factory=dict)
    """The bytes of those that a saved model holds."""

    @property
    def signature_names(self) -> list[str]:
        return [text(each.signatureKey) for each in self.file.table.signatureDefs or ()]

    @cached_property
    def signature(self) -> Signature:
        """Unless one is chosen it is the first subgraph, which LiteRT's `invoke` runs."""
        defined = self.file.table.signatureDefs or []
        if self.signature_name is None:
            found = next((each for each in defined if each.subgraphIndex == 0), None)
        elif self.signature_name in self.signature_names:
            found = defined[self.signature_names.index(self.signature_name)]
        elif defined:
            raise unknown("signature", self.signature_name, self.signature_names, self.where)
        else:
            raise GlowError("this file has no signatures", self.where, "leave signature= out")
        with located(self.where):
            subgraph = self.file.subgraph(index := found.subgraphIndex if found else 0)
            inputs = self._ports(subgraph, subgraph.inputs, found and found.inputs)
            outputs = self._ports(subgraph, subgraph.outputs, found and found.outputs)
        if self.chosen is None:
            return Signature(index, inputs, outputs)
        indices = reversed(range(len(subgraph.tensors or ())))
        known = {Tensor(self.file, subgraph, at).name: at for at in indices} | inputs | outputs
        for name in set(self.chosen) - known.keys():
            raise unknown("tensor", name, known, "outputs=")
        return Signature(index, inputs, {name: known[name] for name in self.chosen})

    def _ports(self, subgraph: Any, indices: Any, aliases: Any) -> dict[str, int]:
        """By the signature's names, or where it has none by the tensors'."""
        given: dict[int, list[str]] = {}
        for alias in aliases or ():
            given.setdefault(alias.tensorIndex, []).append(text(alias.name))
        names, ports = Names(), dict[str, int]()
        for index in dict.fromkeys([*numbers(indices), *given]):
            own = Tensor(self.file, subgraph, index).name
            ports |= {names.fresh(name or own): index for name in given.get(index, [own])}
        return ports

    def types_of(self, ports: Mapping[str, int]) -> dict[str, TensorType | None]:
        """None where the type is not supported."""
        subgraph = self.file.subgraph(self.signature.subgraph)
        with located(self.where):
            return {n: Tensor(self.file, subgraph, at).open_type(n) for n, at in ports.items()}

    def operator_counts(self) -> Counter[str]:
        """Of the whole file."""
        operators = (each for graph in self._subgraphs for each in graph.operators or ())
        with located(self.where):
            return Counter(op_type_of(self.file, each) for each in operators)

    def parameter_sizes(self) -> list[tuple[int, int]]:
        """The elements and the bytes in each buffer of the whole file."""
        tensors = (each for graph in self._subgraphs for each in graph.tensors or ())
        counts = {tensor.buffer: math.prod(numbers(tensor.shape)) for tensor in tensors}
        with located(self.where):
            sizes = [(count, self.file.buffer(index).size) for index, count in counts.items()]
        return [(count, nbytes) for count, nbytes in sizes if nbytes]

    @property
    def _subgraphs(self) -> Sequence[Any]:
        return self.file.table.subgraphs or []


def parse_model(data: Array, where: str | None, **fields: Any) -> TfliteModel:
    with located(where):
        return TfliteModel(File(unpack(data), data), where, **fields)

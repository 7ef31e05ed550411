"""Some of a model's operators, as a model of their own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glowpy.importer.tflite.model import TfliteModel
from glowpy.importer.tflite.options import op_type_of
from glowpy.importer.tflite.schema import changed, new, numbers, pack
from glowpy.importer.tflite.tensors import File, Tensor
from glowpy.support.names import Names

_UNPACKING = ("DEQUANTIZE", "DENSIFY")
_ON_VARIABLES = ("VAR_HANDLE", "CALL_ONCE", "ASSIGN_VARIABLE")


@dataclass(frozen=True, eq=False)
class FileNode:
    name: str
    op_type: str
    dependencies: Sequence[str]
    outputs: Sequence[str]
    places: Sequence[int]
    """Of its operator, and of those that unpack its weights, which XNNPACK cannot be asked for.
    Reading a variable also takes those that have made and assigned any."""


class TfliteNetwork:
    def __init__(self, model: TfliteModel) -> None:
        self._file, signature = model.file, model.signature
        self._subgraph = model.file.subgraph(signature.subgraph)
        names, given = Names(), {index: name for name, index in signature.inputs.items()}
        self._names = {index: names.fresh(name) for index, name in given.items()}
        for index in range(len(self._subgraph.tensors)):
            if index not in given:
                self._names[index] = names.fresh(Tensor(self._file, self._subgraph, index).name)
        self._indices = {name: index for index, name in self._names.items()}
        self.outputs = {name: self._names[index] for name, index in signature.outputs.items()}
        self._given = set(signature.outputs.values())
        self.nodes = self._nodes()

    def _nodes(self) -> list[FileNode]:
        nodes, operators, on_variables = [], self._subgraph.operators or [], list[int]()
        weights: dict[int, list[int]] = {}  # The operators that unpack each.
        for place, operator in enumerate(operators):
            op_type, inputs = op_type_of(self._file, operator), numbers(operator.inputs)
            places = [*(at for index in inputs for at in weights.get(index, ())), place]
            results = numbers(operator.outputs)
            is_internal = set(results).isdisjoint(self._given)
            if op_type in _ON_VARIABLES:
                on_variables += places
            elif (
                op_type in _UNPACKING
                and is_internal
                and all(i in weights or self._has_data(i) for i in inputs)
            ):
                weights |= dict.fromkeys(results, places)
            elif outputs := self._named(results):
                places += on_variables if op_type == "READ_VARIABLE" else ()
                read = [name for at in places for name in self._named(operators[at].inputs)]
                nodes.append(FileNode(outputs[0].partition(";")[0], op_type, read, outputs, places))
        return nodes

    def _has_data(self, index: int) -> bool:
        return bool(self._file.buffer(self._subgraph.tensors[index].buffer).size)

    def _named(self, indices: Any) -> list[str]:
        return [self._names[index] for index in numbers(indices) if index in self._names]

    def may_be_random(self, node: FileNode) -> bool:
        return False

    def excerpt(
        self, nodes: Sequence[FileNode], values: Mapping[str, Any], outputs: Sequence[str]
    ) -> tuple[TfliteModel, dict[str, Any]]:
        defined = {name for node in nodes for name in node.outputs}
        read = dict.fromkeys([*(name for node in nodes for name in node.dependencies), *outputs])
        feeds = {name: values[name] for name in read if name in values and name not in defined}
        tensors = list(self._subgraph.tensors)
        for name, fed in feeds.items():
            index = self._indices[name]
            tensors[index] = changed(tensors[index], shape=list(fed.shape), shapeSignature=None)
        places = sorted({place for node in nodes for place in node.places})
        subgraph = changed(
            self._subgraph,
            tensors=tensors,
            operators=[self._subgraph.operators[place] for place in places],
        )
        file = _with_first(self._file, subgraph, *(self._ports(each) for each in (feeds, outputs)))
        return TfliteModel(file), feeds

    def _ports(self, names: Iterable[str]) -> dict[str, int]:
        return {name: self._indices[name] for name in names}

    def serialised(self, excerpt: TfliteModel, results: Mapping[str, Any]) -> bytes:
        return _serialised(excerpt.file)


def with_sole_signature(model: TfliteModel) -> bytes:
    """A file whose one signature has the model's inputs and outputs, under their names."""
    index, inputs, outputs = model.signature
    return _serialised(_with_first(model.file, model.file.subgraph(index), inputs, outputs))


def _with_first(
    file: File, subgraph: Any, inputs: Mapping[str, int], outputs: Mapping[str, int]
) -> File:
    """The subgraph takes the place of the first, and the others stay for it to call."""

    def aliases(ports: Mapping[str, int]) -> list[Any]:
        return [new("TensorMap", name=name.encode(), tensorIndex=at) for name, at in ports.items()]

    signature = new(
        "SignatureDef", inputs=aliases(inputs), outputs=aliases(outputs), signatureKey=b"main"
    )
    first = changed(subgraph, inputs=list(inputs.values()), outputs=list(outputs.values()))
    subgraphs = [first, *file.table.subgraphs[1:]]
    return file._replace(table=changed(file.table, subgraphs=subgraphs, signatureDefs=[signature]))


def _serialised(file: File) -> bytes:
    """With only the weights that an operator reads, all of them inside the flatbuffer."""
    subgraphs, used = [], set[int]()
    for subgraph in file.table.subgraphs:
        read = {i for operator in subgraph.operators or () for i in numbers(operator.inputs)}
        read.update(numbers(subgraph.outputs))
        tensors = subgraph.tensors or []
        blocks = (tensor.quantization and tensor.quantization.details for tensor in tensors)
        read.update(getattr(each, name, -1) for each in blocks for name in ("scales", "zeroPoints"))
        tensors = [
            tensor if index in read else changed(tensor, buffer=0, sparsity=None)
            for index, tensor in enumerate(tensors)
        ]
        used.update(tensor.buffer for tensor in tensors)
        subgraphs.append(changed(subgraph, tensors=tensors))
    # To LiteRT an empty vector is a constant without its data.
    used = {index for index in used if file.buffer(index).size}
    buffers = [
        new("Buffer", data=file.buffer(index) if index in used else None)
        for index in range(len(file.table.buffers or ()))
    ]
    return pack(changed(file.table, subgraphs=subgraphs, buffers=buffers, metadata=None))

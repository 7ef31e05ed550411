"""What a model is made of, and whatever keeps it from compiling."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from glowpy.errors import GlowError
from glowpy.graph.control import graphs_in
from glowpy.graph.graph import Graph
from glowpy.importer.onnx.loading import LoadedModel
from glowpy.importer.onnx.names import qualified
from glowpy.importer.onnx.ports import hinted_type
from glowpy.importer.onnx.protos import TensorProto
from glowpy.importer.onnx.tensors import stored_bytes
from glowpy.importer.onnx.walking import nodes_in, tensors_in
from glowpy.importer.tflite.model import TfliteModel
from glowpy.ir.function import Function
from glowpy.ir.regions import is_bookkeeping
from glowpy.ir.value import Storage
from glowpy.model import Model
from glowpy.runtime.random_inputs import random_feeds
from glowpy.runtime.tracing import tracing
from glowpy.subject import AnyModel, Feeds, Subject, open_subject, shapes_of
from glowpy.support.formatting import amount, printable, table
from glowpy.types import dims


@dataclass(frozen=True)
class Call:
    """What one call takes."""

    shapes: dict[str, tuple[int, ...]]
    operations: int
    """Multiplications and additions, in the kernels for which the back end counts them."""
    arena_bytes: int
    """The arena of the largest stage."""
    stages: int


@dataclass(frozen=True)
class Info:
    inputs: dict[str, str | None]
    outputs: dict[str, str | None]
    opsets: dict[str, int]
    operators: dict[str, int]
    """How many nodes of each there are, the most common first."""
    parameters: int
    parameter_bytes: int
    unsupported: list[str]
    """Everything that keeps the model from compiling."""
    call: Call | None = None
    remark: str | None = None
    """Why made-up inputs did not suffice for a call."""
    signatures: Sequence[str] = ()
    """The names of a TFLite file's signatures."""

    def __str__(self) -> str:
        opsets = ", ".join(f"{printable(domain)} {n}" for domain, n in self.opsets.items())
        lines = [
            *_section("signatures", "<", [(name,) for name in self.signatures]),
            *_section("inputs", "<<", _ports(self.inputs)),
            *_section("outputs", "<<", _ports(self.outputs)),
            *_section(
                f"operators: {sum(self.operators.values()):,}" + (opsets and f" ({opsets})"),
                "><",
                [(count, name) for name, count in self.operators.items()],
            ),
            f"parameters: {self.parameters:,} ({amount(self.parameter_bytes, 'B')})",
        ]
        if call := self.call:
            counted = amount(call.operations, "FLOP") if call.operations else "none counted"
            lines.append(f"arithmetic: {counted}, in the products and convolutions of one call")
            lines.append(f"arena: {amount(call.arena_bytes, 'B')}")
            lines += [f"stages: {call.stages}"] if call.stages > 1 else []
            lines += _section("shapes of that call", "<<", call.shapes.items())
        lines += [f"arithmetic: unknown, since {self.remark}"] if self.remark else []
        problems = [(" ".join(problem.split()),) for problem in self.unsupported]
        lines += _section("unsupported:", "<", problems) or ["unsupported: nothing"]
        return "\n".join(lines)


def info(model: AnyModel, feeds: Feeds | None = None, **options: Any) -> Info:
    """Describe a model, even one that cannot be compiled. Any other is run once, to count."""
    subject = open_subject(model, options)
    subject.check_options()
    source, shapes = subject.source, subject.options.get("shapes")
    if isinstance(source, LoadedModel):
        found = _of_onnx(subject, source)
    elif isinstance(source, TfliteModel):
        found = _of_tflite(subject, source)
    else:
        found = _of_ir(subject, source)
    try:
        compiled = subject.precompiled or subject.compile()
    except GlowError as error:
        return replace(found, unsupported=list(map(str, error.parts or [error])))
    try:
        call = _call(compiled, random_feeds(compiled.inputs, shapes) if feeds is None else feeds)
        found = replace(found, call=call)
    except GlowError as error:
        if feeds is not None or shapes:
            raise
        found = replace(found, remark=f"made-up inputs will not do: {error}")
    known = _texts(compiled.outputs).items()
    return replace(found, outputs={name: type or found.outputs.get(name) for name, type in known})


def _of_onnx(subject: Subject, model: LoadedModel) -> Info:
    graph = model.proto.graph
    tensors = list(tensors_in(graph))
    operators = Counter(qualified(node.domain, node.op_type) for node in nodes_in(graph.node))
    return Info(
        inputs=_texts(subject.inputs),
        outputs=_texts({each.name: hinted_type(each.type, each.name) for each in graph.output}),
        opsets={entry.domain or "ai.onnx": entry.version for entry in model.proto.opset_import},
        operators=dict(operators.most_common()),
        parameters=sum(math.prod(tensor.dims) for tensor in tensors),
        parameter_bytes=sum(map(_bytes_of, tensors)),
        unsupported=[],
    )


def _bytes_of(tensor: TensorProto) -> int:
    try:
        return stored_bytes(tensor)
    except GlowError:  # Its kind will be listed as unsupported.
        return 0


def _of_tflite(subject: Subject, model: TfliteModel) -> Info:
    sizes = model.parameter_sizes()
    return Info(
        inputs=_texts(subject.inputs),
        outputs=_texts(model.types_of(model.signature.outputs)),
        opsets={},
        operators=dict(model.operator_counts().most_common()),
        parameters=sum(count for count, _ in sizes),
        parameter_bytes=sum(nbytes for _, nbytes in sizes),
        unsupported=[],
        signatures=model.signature_names,
    )


def _of_ir(subject: Subject, built: Graph | Function) -> Info:
    if isinstance(built, Graph):
        graphs, outputs = list(graphs_in(built)), built.outputs
        ops = [node for each in graphs for node in each.nodes]
        held = list({value for each in graphs for value in each.constants() + each.states()})
    else:
        ops, outputs = built.instructions, {value.name: value for value in built.outputs}
        held = built.stored_as(Storage.CONSTANT) + built.stored_as(Storage.STATE)
    operators = Counter(type(op).__name__ for op in ops if not is_bookkeeping(op))
    return Info(
        inputs=_texts(subject.inputs),
        outputs=_texts({name: value.type for name, value in outputs.items()}),
        opsets={},
        operators=dict(operators.most_common()),
        parameters=sum(dims.evaluate(value.type.size, {}) for value in held),
        parameter_bytes=sum(dims.evaluate(value.type.nbytes, {}) for value in held),
        unsupported=[],
    )


def _call(model: Model, feeds: Feeds) -> Call:
    with tracing() as traces:
        model.run(feeds)
    counts = (dims.evaluate(each.operations, t.sizes) for t in traces for each in t.plan.origins)
    arena = max((trace.memory.size for trace in traces), default=0)
    return Call(shapes_of(feeds), sum(counts), arena, len(model.functions))


def _texts(types: Mapping[str, object]) -> dict[str, str | None]:
    return {str(name): None if type is None else str(type) for name, type in types.items()}


def _ports(types: Mapping[str, str | None]) -> list[tuple[str, str]]:
    return [(name, type or "unknown") for name, type in types.items()]


def _section(title: str, alignments: str, rows: Iterable[tuple[object, ...]]) -> list[str]:
    return [title, text] if (text := table(alignments, rows, indent="  ")) else []

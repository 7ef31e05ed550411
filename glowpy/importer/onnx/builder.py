"""The builder that the importers of ONNX's operators are given."""

from __future__ import annotations

from functools import cached_property

from glowpy.importer.onnx.dialect import ONNX
from glowpy.importer.staging.builder import SourceBuilder
from glowpy.importer.widening import Widening
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind


class OnnxBuilder(SourceBuilder):
    dialect = ONNX

    @cached_property
    def float16(self) -> Widening:
        return Widening(self, ElemKind.FLOAT16)

    def add_node(self, node: Instruction) -> tuple[Value, ...]:
        return self.float16.replace(node) or super().add_node(node)

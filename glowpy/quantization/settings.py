"""The quantizer's options, validated."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from glowpy.errors import GlowError, unknown
from glowpy.quantization.ranges import RANGES, Histogram
from glowpy.quantization.schemas import SCHEMAS
from glowpy.support.arguments import check_names, check_number
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

# Their scales and offsets are float32, so that no table is too large or too fine for them.
TABLE_KINDS = {8: ElemKind.UINT8_FUSED, 4: ElemKind.UINT4_FUSED}


@dataclass(frozen=True)
class Settings:
    schema: str
    ranges: str
    percentile: float
    per_channel: bool
    embedding_bits: int
    exclude: Collection[str] | None
    max_error: float | None

    def __post_init__(self) -> None:
        if self.schema not in list(SCHEMAS):
            raise unknown("schema", self.schema, SCHEMAS)
        if self.ranges not in list(RANGES):
            raise unknown("kind of range", self.ranges, RANGES)
        check_number("percentile", self.percentile, above=50, at_most=100)
        if self.embedding_bits not in list(TABLE_KINDS):
            raise GlowError(f"embedding_bits must be 8 or 4, not {self.embedding_bits!r}")
        check_names("exclude", () if self.exclude is None else self.exclude)
        if self.max_error is not None:
            check_number("max_error", self.max_error, at_least=0)

    def type_for(self, histogram: Histogram) -> TensorType:
        """The quantized scalar type for an activation with this histogram."""
        schema = SCHEMAS[self.schema]
        return schema.activation_type(*RANGES[self.ranges](histogram, schema, self.percentile))

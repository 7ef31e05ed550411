"""Every switch of the quantizer, checked once."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from dataclasses import dataclass

from glowpy.errors import GlowError, unknown
from glowpy.ir.kinds import ElemKind
from glowpy.ir.types import TensorType
from glowpy.quantization.ranges import RANGES, Histogram
from glowpy.quantization.schemas import SCHEMAS

# Their scales and offsets are float32, so that no table is too large or too fine for them.
TABLE_KINDS = {8: ElemKind.UINT8_FUSED, 4: ElemKind.UINT4_FUSED}


@dataclass(frozen=True)
class Settings:
    schema: str
    ranges: str
    percentile: float
    per_channel: bool
    lookup_tables: bool
    embedding_bits: int
    exclude: Collection[str] | None
    max_error: float | None

    def __post_init__(self) -> None:
        if self.schema not in list(SCHEMAS):
            raise unknown("schema", self.schema, SCHEMAS)
        if self.ranges not in list(RANGES):
            raise unknown("kind of range", self.ranges, RANGES)
        if not (_is_number(self.percentile) and 50 < self.percentile <= 100):
            raise GlowError(f"percentile must be over 50 and at most 100, not {self.percentile!r}")
        if self.embedding_bits not in list(TABLE_KINDS):
            raise GlowError(f"embedding_bits must be 8 or 4, not {self.embedding_bits!r}")
        is_listed = isinstance(self.exclude, list | tuple | set | frozenset | None)
        if not (is_listed and all(isinstance(entry, str) for entry in self.exclude or ())):
            raise GlowError(f"exclude must be a list of names or kinds, not {self.exclude!r}")
        if self.max_error is not None and not (_is_number(self.max_error) and self.max_error >= 0):
            problem = f"max_error must be a number that is not negative, not {self.max_error!r}"
            raise GlowError(problem, hint="it is a relative error: 0.01 allows one per cent")

    def type_for(self, histogram: Histogram) -> TensorType:
        """The scalar type of the codes of an activation."""
        schema = SCHEMAS[self.schema]
        return schema.activation_type(*RANGES[self.ranges](histogram, schema, self.percentile))


def _is_number(given: object) -> bool:
    return isinstance(given, numbers.Real) and not isinstance(given, bool)

"""Quantizes weights. Layers that share their weights share the quantized copy too."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from glowpy.compiler.constants import placement
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.value import Value
from glowpy.quantization.fused import pack_rows
from glowpy.quantization.schemas import SCHEMAS
from glowpy.quantization.settings import TABLE_KINDS, Settings
from glowpy.support.arrays import Array
from glowpy.types.kinds import FUSED_LAYOUTS, ElemKind
from glowpy.types.tensors import TensorType


def is_weight(value: Value) -> bool:
    data = constant_data(value)
    if data is None or value.type.kind is not ElemKind.FLOAT32:
        return False
    return data.size > 0 and bool(np.isfinite(data).all())


class Weights:
    def __init__(self, settings: Settings) -> None:
        self._schema = SCHEMAS[settings.schema]
        self._per_channel = settings.per_channel
        self._table_kind = TABLE_KINDS[settings.embedding_bits]
        # Keyed by the weights' memory, since each layer's transpose is a separate value.
        self._quantized: dict[Hashable, tuple[Value, Value]] = {}
        self._packed: dict[Hashable, Value] = {}

    def dequantized(self, g: Builder, weights: Value, channel_axis: int) -> Value:
        assert weights.data is not None
        if (key := (placement(weights.data), channel_axis)) not in self._quantized:
            quantized, scales = self._quantize(weights.data, channel_axis)
            name = weights.name
            self._quantized[key] = g.adopt(name, quantized), g.adopt(f"{name}.scale", scales)
        stored, scale = self._quantized[key]
        return g.dequantize_linear(stored, scale)

    def packed(self, g: Builder, table: Value) -> Value:
        """As fused rows. A row that would end inside a byte repeats its last column."""
        assert table.data is not None
        if (key := placement(table.data)) not in self._packed:
            spare = -table.data.shape[1] % FUSED_LAYOUTS[self._table_kind].codes_per_byte
            rows = pack_rows(np.pad(table.data, [(0, 0), (0, spare)], "edge"), self._table_kind)
            self._packed[key] = g.adopt(table.name, rows, TensorType(self._table_kind, rows.shape))
        return self._packed[key]

    def _quantize(self, data: Array, channel_axis: int) -> tuple[Array, Array]:
        """The quantized values and their scales, both with the rank of `data`."""
        by_channel = np.moveaxis(data, channel_axis, 0)
        rows = np.ascontiguousarray(by_channel).reshape(len(by_channel), -1)
        quantized, scales = self._schema.quantize_weights(rows, self._per_channel)
        quantized = np.moveaxis(quantized.reshape(by_channel.shape), 0, channel_axis)
        shape = [-1 if axis == channel_axis else 1 for axis in range(data.ndim)]
        return np.ascontiguousarray(quantized), scales.reshape(shape)

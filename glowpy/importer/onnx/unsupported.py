"""Hints for unsupported operators, by the tool that wrote them."""

from __future__ import annotations

import re

# The first pattern that matches the operator's whole name applies.
_HINTS = {
    r"com\.microsoft\.nchwc\..*|com\.ms\.internal\..*|com\.microsoft\.NhwcFusedConv": (
        "ONNX Runtime saved this file in one processor's layout: pass the original model, or one "
        "saved at ORT_ENABLE_EXTENDED"
    ),
    r"com\.microsoft\.EPContext|Memcpy(From|To)Host": (
        "it was saved for one accelerator: pass the original model"
    ),
    r"com\.microsoft\.(.*BeamSearch|GreedySearch|Sampling)": (
        "pass the encoder and the decoder that it wraps, and choose the tokens in your own loop"
    ),
    r"com\.microsoft\.(NhwcConv|(Skip)?GroupNorm|Bias(Add|SplitGelu)|GemmFastGelu|QOrdered.*|"
    r"RelativePositionBias|(Paged|Packed.*|Longformer|DecoderMaskedSelf)Attention|.*Padding|"
    r"MatMulBlockQuantized.*|GatedDeltaNet|Varlen.*)": (
        "this file was optimized for a GPU: pass the original model, or export it for the CPU"
    ),
    r".*": "export the model without it, or register an importer with glowpy.importer.imports",
}


def hint_for(op_type: str) -> str:
    return next(hint for names, hint in _HINTS.items() if re.fullmatch(names, op_type, re.DOTALL))

"""Twelve architectures from transformers, with seeded weights.

Each has the widths of a published checkpoint. The deep ones have fewer layers, since Inductor takes
long to compile them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers

Inputs = dict[str, torch.Tensor]


class Architecture(NamedTuple):
    model: str
    config: dict[str, Any]
    inputs: Callable[..., Inputs]
    shapes: tuple[tuple[int, ...], tuple[int, ...]]

    def build(self) -> torch.nn.Module:
        torch.manual_seed(0)
        model_class = getattr(transformers, self.model)
        module = model_class(model_class.config_class(**self.config)).eval()
        # With their initial statistics, the activations of a deep network vanish.
        if norms := [each for each in module.modules() if isinstance(each, torch.nn.BatchNorm2d)]:
            for norm in norms:
                norm.train().momentum = 1.0
            module(**self.inputs_at(0))
        return module.eval()

    def inputs_at(self, shape: int) -> Inputs:
        torch.manual_seed(shape)
        return self.inputs(*self.shapes[shape])


def _tokens(batch: int, length: int) -> Inputs:
    return {"input_ids": torch.randint(3, 1000, (batch, length))}


def _padded_tokens(batch: int, length: int) -> Inputs:
    lengths = length - 5 * torch.arange(batch)[:, None]
    return _tokens(batch, length) | {"attention_mask": (torch.arange(length) < lengths).long()}


def _targets(batch: int, length: int) -> Inputs:
    return {"decoder_input_ids": _tokens(batch, length)["input_ids"]}


def _translation(batch: int, length: int) -> Inputs:
    return _padded_tokens(batch, length) | _targets(batch, length // 2)


def _images(batch: int, side: int) -> Inputs:
    return {"pixel_values": torch.randn(batch, 3, side, side)}


def _spectrograms(batch: int, tokens: int) -> Inputs:
    return {"input_features": torch.randn(batch, 80, 3000)} | _targets(batch, tokens)


def _waves(batch: int, samples: int) -> Inputs:
    return {"input_values": torch.randn(batch, samples)}


def _layers(count: int, width: int, heads: int, inner: int) -> dict[str, int]:
    names = "num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size"
    return dict(zip(names, (count, width, heads, inner), strict=True))


_TEXT, _ANY_SIDE, _ONE_SIDE = ((1, 128), (4, 48)), ((1, 224), (2, 160)), ((1, 224), (2, 224))
_RESNET_18 = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
_SMOL_LM = _layers(4, 576, 9, 1536) | {"num_key_value_heads": 3, "vocab_size": 49152}
_WHISPER_TINY = {"encoder_layers": 2, "decoder_layers": 2}

ARCHITECTURES = {
    "resnet": Architecture("ResNetModel", _RESNET_18, _images, _ANY_SIDE),
    "mobilenet": Architecture("MobileNetV2Model", {}, _images, _ANY_SIDE),
    "convnext": Architecture("ConvNextModel", {"depths": [1, 1, 3, 1]}, _images, _ANY_SIDE),
    "vit": Architecture("ViTModel", _layers(4, 384, 6, 1536), _images, _ONE_SIDE),
    "swin": Architecture("SwinModel", {"depths": [2, 2, 1, 1]}, _images, _ONE_SIDE),
    "bert": Architecture("BertModel", _layers(6, 384, 12, 1536), _padded_tokens, _TEXT),
    "deberta": Architecture(
        "DebertaV2Model",
        _layers(3, 384, 6, 1536)
        | {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]},
        _padded_tokens,
        _TEXT,
    ),
    "t5": Architecture("T5Model", {"num_layers": 2}, _translation, _TEXT),
    "gpt2": Architecture("GPT2LMHeadModel", {"n_layer": 3}, _tokens, _TEXT),
    "llama": Architecture("LlamaForCausalLM", _SMOL_LM, _tokens, _TEXT),
    "whisper": Architecture("WhisperModel", _WHISPER_TINY, _spectrograms, ((1, 16), (2, 5))),
    "wav2vec2": Architecture(
        "Wav2Vec2Model", {"num_hidden_layers": 2}, _waves, ((1, 32000), (2, 12000))
    ),
}

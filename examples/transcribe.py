"""Transcribe a WAV file with Whisper. The encoder runs once, and the decoder carries its cache."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from language_models import EXPORTS, cache_names
from scipy.io import wavfile
from scipy.signal import resample_poly
from transformers import GenerationConfig, WhisperProcessor

import glowpy

REPO, RATE, WINDOW_SECONDS, CONTEXT = "openai/whisper-tiny", 16_000, 30, 448


def export(folder: Path) -> None:
    """The encoder also computes the keys and values that the decoder's cross-attention reads."""
    import torch
    from transformers import DynamicCache, EncoderDecoderCache, WhisperForConditionalGeneration

    print(f"Exporting {REPO} to {folder}", file=sys.stderr)
    whisper = WhisperForConditionalGeneration.from_pretrained(REPO, dtype=torch.float32)
    config, layers = whisper.config, whisper.config.decoder_layers

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = whisper.model

        def forward(self, features: torch.Tensor) -> list[torch.Tensor]:
            heard = self.model.encoder(features).last_hidden_state
            return [
                project(heard).unflatten(2, (config.decoder_attention_heads, -1)).transpose(1, 2)
                for layer in self.model.decoder.layers
                for project in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
            ]

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.decoder, self.head = whisper.model.decoder, whisper.proj_out

        def forward(
            self, tokens: torch.Tensor, heard: list[torch.Tensor], past: list[torch.Tensor]
        ) -> list[torch.Tensor]:
            own, cross = (DynamicCache(zip(t[::2], t[1::2], strict=True)) for t in (past, heard))
            unread = torch.zeros(1, 1, config.d_model)  # The filled cache stands in for it.
            cache = EncoderDecoderCache(own, cross)
            hidden = self.decoder(tokens, encoder_hidden_states=unread, past_key_values=cache)[0]
            present = (t for layer in own.layers for t in (layer.keys, layer.values))
            return [self.head(hidden[:, -1]), *present]

    folder.mkdir(parents=True, exist_ok=True)
    encoder, features = Encoder().eval(), torch.zeros(1, config.num_mel_bins, 3000)
    heard, names = (
        [t.detach().contiguous() for t in encoder(features)],
        cache_names("heard", layers),
    )
    torch.onnx.export(
        encoder, (features,), folder / "encoder.onnx", output_names=names, verbose=False
    )
    torch.onnx.export(
        Step().eval(),
        (torch.tensor([[1, 2, 3]]), heard, [t[:, :, :5].contiguous() for t in heard]),
        folder / "decoder.onnx",
        input_names=["tokens", *names, *cache_names("past", layers)],
        output_names=["logits", *cache_names("present", layers)],
        dynamic_shapes=({1: "length"}, [None] * len(heard), [{2: "past"}] * len(heard)),
        verbose=False,
    )


def read_samples(path: Path) -> np.ndarray:
    """One channel at `RATE`, from -1 to 1."""
    try:
        rate, samples = wavfile.read(path)
    except ValueError as error:
        raise typer.BadParameter(f"{path} is no WAV file that scipy reads: {error}") from None
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        samples = np.interp(samples, [limits.min, limits.max + 1], [-1, 1])
    return resample_poly(samples.mean(axis=1) if samples.ndim > 1 else samples, RATE, rate)


def decode(
    decoder: glowpy.Model, heard: dict[str, np.ndarray], tokens: list[int], config: GenerationConfig
) -> Iterator[int]:
    """The likeliest token at each step."""
    state = decoder.new_state()
    while state.length + len(tokens) <= CONTEXT:
        (logits,) = decoder.run({"tokens": [tokens], **heard}, state=state)["logits"]
        logits[config.suppress_tokens] = -np.inf
        if (tokens := [int(logits.argmax())]) == [config.eos_token_id]:
            return
        yield tokens[0]


def main(
    audio: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    language: Annotated[str, typer.Option(help="The spoken language's code.")] = "en",
    onnx: Annotated[Path, typer.Option(help="Where the models are kept once exported.")] = (
        EXPORTS / "whisper-tiny"
    ),
) -> None:
    """Print what is said in AUDIO, a line for each 30 seconds."""
    processor, config = (
        WhisperProcessor.from_pretrained(REPO),
        GenerationConfig.from_pretrained(REPO),
    )
    if (spoken := config.lang_to_id.get(f"<|{language}|>")) is None:
        raise typer.BadParameter(f"Whisper knows no language {language!r}")
    task = config.task_to_id["transcribe"]
    prompt = [config.decoder_start_token_id, spoken, task, config.no_timestamps_token_id]
    samples = read_samples(audio)
    if not (onnx / "decoder.onnx").exists():
        export(onnx)
    encoder = glowpy.compile(onnx / "encoder.onnx")
    decoder = glowpy.compile(onnx / "decoder.onnx", carry="auto")
    for start in range(0, len(samples), RATE * WINDOW_SECONDS):
        window = samples[start : start + RATE * WINDOW_SECONDS]
        features = processor(window, sampling_rate=RATE, return_tensors="np").input_features
        tokens = list(decode(decoder, encoder.run({"features": features}), prompt, config))
        print(
            processor.decode(
                tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
            ).strip()
        )


if __name__ == "__main__":
    typer.run(main)

"""Programs that use ONNX Runtime through packages from PyPI, as their users would write them.

Each gives its inputs, and a function from an input to an answer. Packages are imported inside,
once the engine is in place.
"""

import argparse
import inspect
import json
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from benchmarks.clients.data import CHAT_MODEL, SENTENCES, SPEECH_RATE, Data, from_hub, load_piper

Started = tuple[Sequence[Any], Callable[[Any], object]]

_NEW_TOKENS = 16
_EMBEDDER = "Xenova/all-MiniLM-L6-v2"


class Program(NamedTuple):
    title: str
    start: Callable[[Data], Started]
    tolerance: float = 1e-3
    quantized_from: str | None = None
    """The float program, whose answers on ONNX Runtime are the right ones."""


def _picture(lines: Sequence[str], width: int, height: int):
    from PIL import Image, ImageDraw, ImageFont

    picture, font = Image.new("RGB", (width, height), "white"), ImageFont.load_default(24)
    for number, line in enumerate(lines):
        ImageDraw.Draw(picture).text((16, 10 + 60 * number), line, fill="black", font=font)
    return picture


def _pages() -> list[Any]:
    shapes = (SENTENCES, 960, 320), (SENTENCES[:1], 640, 480), (SENTENCES * 3, 900, 1200)
    return [_picture(*shape) for shape in shapes]


def _chats() -> tuple[Any, list[list[int]]]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(CHAT_MODEL)
    questions = "Which planet is the largest?", f"Put this in one line: {' '.join(SENTENCES * 4)}"
    template = partial(tokenizer.apply_chat_template, add_generation_prompt=True)
    return tokenizer, [template([{"role": "user", "content": text}]) for text in questions]


def silero(data: Data) -> Started:
    import silero_vad
    import torch

    detect = partial(silero_vad.get_speech_timestamps, model=silero_vad.load_silero_vad(onnx=True))
    return list(map(torch.from_numpy, data.speech())), detect


def rapidocr(data: Data) -> Started:
    from rapidocr import RapidOCR

    read = RapidOCR(params={"Global.log_level": "error"})
    return _pages(), lambda page: read(page).txts


def magika(data: Data) -> Started:
    from magika import Magika

    identify, source = Magika().identify_bytes, inspect.getsource(argparse).encode()
    contents = [source, json.dumps(SENTENCES * 10).encode(), zlib.compress(source)]
    return contents, lambda content: str(identify(content).dl.label)


def piper(data: Data) -> Started:
    return SENTENCES, load_piper()


def kokoro(file: str, data: Data) -> Started:
    from kokoro_onnx import Kokoro
    from scipy.signal import welch

    model = from_hub("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{file}")
    speaker = Kokoro(str(model), str(data.path("kokoro_voices.npz")))

    def spectrum(text: str) -> np.ndarray:
        """Its samples' phases hang on rounding, but not how loud each band is."""
        return np.sqrt(welch(speaker.create(text, "af_heart")[0], nperseg=128)[1])

    return ["Good evening.", "The train leaves at noon."], spectrum


def fastembed(file: str, data: Data) -> Started:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    for name in ("config", "tokenizer", "tokenizer_config", "special_tokens_map"):
        folder = from_hub(_EMBEDDER, f"{name}.json").parent
    from_hub(_EMBEDDER, file := f"onnx/{file}")
    source = ModelSource(hf=_EMBEDDER)
    TextEmbedding.add_custom_model(_EMBEDDER, PoolingType.MEAN, True, source, 384, file)
    embed = TextEmbedding(_EMBEDDER, specific_model_path=str(folder)).embed
    paragraphs = [" ".join(SENTENCES * length) for length in range(1, 9)]
    return [SENTENCES[:1], SENTENCES * 10, paragraphs], lambda texts: np.stack([*embed(texts)])


def onnx_asr(data: Data) -> Started:
    from onnx_asr import load_model

    return data.speech(), load_model("whisper", data.path("whisper")).recognize


def optimum(data: Data, **options: Any) -> Started:
    import torch
    from optimum.onnxruntime import ORTModelForCausalLM

    model = ORTModelForCausalLM.from_pretrained(data.path("smol"), **options)
    tokenizer, prompts = _chats()

    def reply(prompt: list[int]) -> str:
        lengths = {"min_new_tokens": _NEW_TOKENS, "max_new_tokens": _NEW_TOKENS}
        return tokenizer.decode(model.generate(torch.tensor([prompt]), **lengths)[0])

    return prompts, reply


def chat(folder: str, data: Data) -> Started:
    """A decoding loop of the program's own.

    The reply is dictated, since after one different token the engines could not be compared.
    """
    from onnxruntime import InferenceSession

    session, (tokenizer, prompts) = InferenceSession(data.path(folder) / "model.onnx"), _chats()
    config = json.loads(from_hub(CHAT_MODEL, "config.json").read_text())
    width = config["hidden_size"] // config["num_attention_heads"]
    empty = np.zeros((1, config["num_key_value_heads"], 0, width), np.float32)
    inputs = [port.name for port in session.get_inputs()]
    pasts = [name for name in inputs if name.startswith("past")]
    wanted = ["logits", *(name.replace("past_key_values", "present") for name in pasts)]
    reply = tokenizer.encode(" ".join(SENTENCES))[: _NEW_TOKENS - 1]

    def logits_of(prompt: list[int]) -> np.ndarray:
        seen, caches, rows = 0, [empty] * len(pasts), []
        for tokens in (prompt, *([token] for token in reply)):
            feeds = dict(zip(pasts, caches, strict=True), input_ids=np.int64([tokens]))
            feeds["position_ids"] = np.arange(seen, seen := seen + len(tokens))[None]
            feeds["attention_mask"] = np.ones((1, seen), np.int64)
            logits, *caches = session.run(wanted, {name: feeds[name] for name in inputs})
            rows.append(logits[0, -1])
        return np.stack(rows)

    return prompts, logits_of


def classifier(file: str, data: Data) -> Started:
    from onnxruntime import InferenceSession
    from sklearn.datasets import load_breast_cancer

    session, rows = InferenceSession(data.path(file)), np.float32(load_breast_cancer().data)

    def probabilities(batch: np.ndarray) -> np.ndarray:
        _, by_label = session.run(None, {"X": batch})
        return np.array([[row[0], row[1]] for row in by_label])

    return [rows[:1], rows], probabilities


def ddddocr(data: Data) -> Started:
    from ddddocr import DdddOcr

    codes = [_picture([code], 40 + 16 * len(code), 48) for code in ("k7x2", "38fa9c", "plan42go")]
    return codes, DdddOcr(beta=True, show_ad=False).classification


def rapid_layout(data: Data) -> Started:
    from rapid_layout import RapidLayout

    analyse = RapidLayout(conf_thresh=0.2)

    def regions(page: np.ndarray) -> list[Any]:
        found = analyse(page)
        return [found.class_names, np.round(found.boxes).tolist()]

    return list(map(np.array, _pages())), regions


def openwakeword(data: Data) -> Started:
    from openwakeword import Model

    listener = Model()

    def scores(samples: np.ndarray) -> np.ndarray:
        frames = np.int16(samples * 32_767)[: samples.size // 1280 * 1280].reshape(-1, 1280)
        heard = np.array([list(listener.predict(frame).values()) for frame in frames])
        # With their complements, since ONNX Runtime's sigmoid has few right digits near 0.
        return np.stack([heard, 1 - heard])

    return data.speech(), scores


def speechmos(data: Data) -> Started:
    from speechmos import dnsmos

    def ratings(samples: np.ndarray) -> np.ndarray:
        return np.array(list(dnsmos.run(samples, SPEECH_RATE).values()))

    return data.speech()[:1], ratings


def basic_pitch(data: Data) -> Started:
    import soundfile
    from basic_pitch import ICASSP_2022_MODEL_PATH
    from basic_pitch.inference import Model, run_inference

    model = Model(ICASSP_2022_MODEL_PATH)

    def notes(samples: np.ndarray) -> np.ndarray:
        with NamedTemporaryFile(suffix=".wav") as file:
            soundfile.write(file.name, samples, SPEECH_RATE)
            return run_inference(Path(file.name), model)["note"]

    return data.speech(), notes


def sentence_transformers(data: Data) -> Started:
    from sentence_transformers import CrossEncoder

    score = CrossEncoder(str(data.path("reranker")), backend="onnx").predict
    pairs = [("When does the train leave?", sentence) for sentence in SENTENCES]
    return [pairs, pairs * 10], score


PROGRAMS = {
    "silero": Program("silero-vad", silero),
    "rapidocr": Program("RapidOCR", rapidocr),
    "magika": Program("Magika", magika),
    "piper": Program("Piper", piper),
    "kokoro": Program("kokoro-onnx", partial(kokoro, "model.onnx"), 0.05),
    "kokoro8": Program(
        "kokoro-onnx, 8 bits", partial(kokoro, "model_quantized.onnx"), 0.05, "kokoro"
    ),
    "fastembed": Program("FastEmbed", partial(fastembed, "model.onnx")),
    "fastembed8": Program(
        "FastEmbed, 8 bits", partial(fastembed, "model_quantized.onnx"), quantized_from="fastembed"
    ),
    "onnx_asr": Program("onnx-asr, Whisper", onnx_asr),
    "optimum": Program("Optimum, SmolLM2", optimum),
    "optimum_bound": Program("The same with IOBinding", partial(optimum, use_io_binding=True)),
    "chat": Program("SmolLM2, a loop by hand", partial(chat, "smol")),
    "chat4": Program("The same, 4 bits", partial(chat, "smol4"), quantized_from="chat"),
    "sklearn": Program("scikit-learn, logistic", partial(classifier, "logistic.onnx")),
    "lightgbm": Program("LightGBM, 100 trees", partial(classifier, "trees.onnx")),
    "ddddocr": Program("ddddocr", ddddocr),
    "rapid_layout": Program("RapidLayout", rapid_layout),
    "openwakeword": Program("openWakeWord", openwakeword),
    "speechmos": Program("speechmos, DNSMOS", speechmos),
    "basic_pitch": Program("Basic Pitch", basic_pitch),
    "sentence_transformers": Program("Sentence Transformers", sentence_transformers),
}

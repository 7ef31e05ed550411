"""The models and inputs of the client programs: python -m benchmarks.clients.data FOLDER ITEM

An item that is missing is made in a process of its own, where no engine is being timed.
"""

import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import ROOT

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTENCES = (
    "A compiler turns a network into machine code.",
    "Alexa, set a timer for ten minutes.",
    "The train to the coast leaves at noon, and the last one comes back after dark.",
)
SPEECH_RATE = 16_000


class Data:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, item: str) -> Path:
        if not (path := self._folder / item).exists():
            _run_module("benchmarks.clients.data", self._folder, item)
        return path

    def speech(self) -> list[np.ndarray]:
        """The sentences, spoken."""
        with np.load(self.path("spoken.npz")) as archive:
            return list(archive.values())


def from_hub(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def load_piper():
    """A function from text to samples, at 22,050 Hz and with the noise turned off."""
    from piper import PiperVoice, SynthesisConfig

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model, settings = (from_hub("rhasspy/piper-voices", name) for name in (file, f"{file}.json"))
    voice, plain = PiperVoice.load(model, settings), SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda text: np.hstack([s.audio_float_array for s in voice.synthesize(text, plain)])


def _speak(path: Path) -> None:
    from scipy.signal import resample_poly

    speak, generator, recordings = load_piper(), np.random.default_rng(0), []
    for sentence in SENTENCES:
        samples = np.pad(resample_poly(speak(sentence), SPEECH_RATE, 22_050), SPEECH_RATE)
        # A microphone never gives exact zeros, on which some engines are slow.
        samples += generator.normal(0, 1e-3, samples.size)
        recordings.append(samples.clip(-1, 1).astype(np.float32))
    np.savez(path, *recordings)


def _export(repository: str, path: Path, task: str = "auto") -> None:
    _run_module("optimum.exporters.onnx", "--model", repository, "--task", task, path)


def _build_int4(path: Path) -> None:
    options = "--precision", "int4", "--execution_provider", "cpu", "--cache_dir", path.parent / "c"
    options += "--extra_options", "hf_token=false"
    _run_module("onnxruntime_genai.models.builder", "-m", CHAT_MODEL, "-o", path, *options)


def _fetch_kokoro_voice(path: Path) -> None:
    """The model's repository may lack the voices, which its makers' npm package has too."""
    subprocess.run(["npm", "pack", "--silent", "kokoro-js@1.2.1"], cwd=path.parent, check=True)
    with tarfile.open(next(path.parent.glob("*.tgz"))) as package:
        styles = np.frombuffer(package.extractfile("package/voices/af_heart.bin").read(), "<f4")
    np.savez(path, af_heart=styles.reshape(-1, 1, 256))


def _train_logistic(path: Path) -> None:
    from skl2onnx import to_onnx
    from sklearn.datasets import load_breast_cancer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows, labels = load_breast_cancer(return_X_y=True)
    fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, labels)
    path.write_bytes(to_onnx(fitted, np.float32(rows)).SerializeToString())


def _train_trees(path: Path) -> None:
    from lightgbm import LGBMClassifier
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType
    from sklearn.datasets import load_breast_cancer

    rows, labels = load_breast_cancer(return_X_y=True)
    fitted = LGBMClassifier(n_estimators=100, random_state=0, verbose=-1).fit(rows, labels)
    inputs = [("X", FloatTensorType([None, rows.shape[1]]))]
    path.write_bytes(convert_lightgbm(fitted, initial_types=inputs).SerializeToString())


def _run_module(*words: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, words)], cwd=ROOT, check=True)


_MAKERS = {
    "spoken.npz": _speak,
    "smol": partial(_export, CHAT_MODEL),
    "smol4": _build_int4,
    "whisper": partial(_export, "openai/whisper-tiny"),
    "reranker": partial(_export, "cross-encoder/ms-marco-MiniLM-L6-v2", task="text-classification"),
    "kokoro_voices.npz": _fetch_kokoro_voice,
    "logistic.onnx": _train_logistic,
    "trees.onnx": _train_trees,
}

if __name__ == "__main__":
    folder, item = Path(sys.argv[1]).absolute(), sys.argv[2]
    folder.mkdir(parents=True, exist_ok=True)
    # An item appears only once it is whole.
    with TemporaryDirectory(dir=folder) as scratch:
        _MAKERS[item](made := Path(scratch, item))
        made.rename(folder / item)

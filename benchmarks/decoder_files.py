"""Writes SmolLM2-135M-Instruct as each engine wants it, with that engine's own tools."""

import ctypes
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_GGUF_TYPES = {"int4": "Q4_0", "int8": "Q8_0"}


def checkpoint() -> Path:
    from huggingface_hub import hf_hub_download

    names = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
    return Path([hf_hub_download(MODEL, name) for name in names][-1]).parent


def genai_folder(folder: Path, precision: str) -> Path:
    """From onnxruntime-genai's builder, with its defaults."""
    if not (folder / precision / "genai_config.json").exists():
        options = ["-m", MODEL, "-i", checkpoint(), "-o", folder / precision, "-p", precision]
        options += ["-e", "cpu", "-c", folder / "hub", "--extra_options", "hf_token=false"]
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", *options]
        subprocess.run(command, check=True, capture_output=True)
    return folder / precision


def gguf_file(folder: Path, precision: str) -> Path:
    """From llama.cpp's quantizer, with its defaults. It gives a tied table 8 bits."""
    import llama_cpp

    name = _GGUF_TYPES[precision]
    if not (path := folder / f"{name}.gguf").exists():
        if not (wide := folder / "F32.gguf").exists():
            _write_gguf(wide)
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name}")
        if llama_cpp.llama_model_quantize(bytes(wide), bytes(path), ctypes.byref(options)):
            raise RuntimeError(f"llama.cpp could not write {path}")
    return path


def _write_gguf(path: Path) -> None:
    """It has no vocabulary, since the engines are given tokens."""
    import gguf
    from safetensors.torch import load_file

    config = json.loads((checkpoint() / "config.json").read_text())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(checkpoint() / "model.safetensors").items():
        data = tensor.float().numpy()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring channels, and the checkpoint a head's two halves.
            halves = data.reshape(-1, 2, head_size // 2, data.shape[1])
            data = np.ascontiguousarray(halves.swapaxes(1, 2)).reshape(data.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

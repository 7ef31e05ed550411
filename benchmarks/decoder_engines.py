"""One conversation with a language model, in each engine that `decoders.py` compares."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np

CONTEXT = 2048


class Decoder(Protocol):
    def feed(self, tokens: np.ndarray) -> np.ndarray:
        """Appends the tokens. Gives a row of logits for each, or for the last alone."""

    def rewind(self, length: int) -> None: ...

    def weight_bytes(self) -> int: ...


class Glowpy:
    def __init__(self, folder: Path, threads: int, every_token: bool, **options: Any) -> None:
        import glowpy

        last_token = None if every_token else "logits"
        self._model = glowpy.compile(
            folder / "model.onnx", threads=threads, carry="auto", last_token=last_token, **options
        )
        self._state, self._length = self._model.new_state(), 0

    def feed(self, tokens: np.ndarray) -> np.ndarray:
        self._length += len(tokens)
        feeds = {"input_ids": tokens[None], "attention_mask": np.ones((1, self._length), np.int64)}
        return self._model.run(feeds, state=self._state)["logits"][0]

    def rewind(self, length: int) -> None:
        self._state.truncate(length)
        self._length = length

    def weight_bytes(self) -> int:
        """Of every constant that the compiled model holds, with the tables of rotations."""
        held = (value.data for value in self._model.ir.declared if value.data is not None)
        return sum({data.ctypes.data: data.nbytes for data in held}.values())


class Genai:
    """Its builder's file computes the logits of every token."""

    def __init__(self, folder: Path, threads: int, every_token: bool) -> None:
        import onnxruntime_genai as genai

        config = genai.Config(str(folder))
        session = f'{{"session_options": {{"intra_op_num_threads": {threads}}}}}'
        config.overlay(f'{{"model": {{"decoder": {session}}}}}')
        self._model, self._folder, self._every_token = genai.Model(config), folder, every_token
        options = genai.GeneratorParams(self._model)
        options.set_search_options(max_length=CONTEXT)
        self._generator = genai.Generator(self._model, options)

    def feed(self, tokens: np.ndarray) -> np.ndarray:
        self._generator.append_tokens(tokens.astype(np.int32))
        if self._every_token:
            return self._generator.get_output("logits")[0]
        return self._generator.get_logits()[0]

    def rewind(self, length: int) -> None:
        self._generator.rewind_to(length)

    def weight_bytes(self) -> int:
        return (self._folder / "model.onnx.data").stat().st_size


class Llama:
    """Through its C interface, with a float16 cache. Flash attention is its default."""

    def __init__(self, path: Path, threads: int, every_token: bool, flash: bool) -> None:
        import llama_cpp as llama

        llama.llama_backend_init()
        model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        options = llama.llama_context_default_params()
        options.n_ctx, options.n_threads, options.n_threads_batch = CONTEXT, threads, threads
        if not flash:
            options.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        self._llama, self._path, self._every_token = llama, path, every_token
        self._context = llama.llama_init_from_model(model, options)
        self._width = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self._batch, self._length = llama.llama_batch_init(CONTEXT, 0, 1), 0

    def feed(self, tokens: np.ndarray) -> np.ndarray:
        batch, rows = self._batch, len(tokens) if self._every_token else 1
        batch.n_tokens = len(tokens)
        for place, token in enumerate(tokens.tolist()):
            batch.token[place], batch.pos[place] = token, self._length + place
            batch.n_seq_id[place], batch.seq_id[place][0] = 1, 0
            batch.logits[place] = place >= len(tokens) - rows
        if self._llama.llama_decode(self._context, batch):
            raise RuntimeError("llama.cpp could not decode")
        self._length += len(tokens)
        logits = self._llama.llama_get_logits(self._context)
        return np.ctypeslib.as_array(logits, (rows, self._width))

    def rewind(self, length: int) -> None:
        self._llama.llama_memory_seq_rm(self._llama.llama_get_memory(self._context), 0, length, -1)
        self._length = length

    def weight_bytes(self) -> int:
        return self._path.stat().st_size

"""The predictor, and the example on a Ray instance that it starts."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import glowpy
from glowpy import GlowError
from glowpy.ray import Predictor
from tests.importer.models import noise, parse
from tests.saving.models import W, X, product

ROOT = Path(__file__).parents[2]
WORDS = ["pad", "the", "tide", "turns", "at", "noon", "or", "later"]
SENTENCES = [" ".join(WORDS[1 + n * k % 7] for k in range(1 + n % 5)) for n in range(200)]
TABLE = noise(len(WORDS), 8)


def write_stand_ins(folder):
    """A tokenizer of whole words, and a model with MiniLM's inputs that only looks them up."""
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "pad"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    model = parse(
        """(int64[B,L] input_ids, int64[B,L] attention_mask, int64[B,L] token_type_ids)
        => (last_hidden_state) { last_hidden_state = Gather(table, input_ids) }""",
        table=TABLE,
    )
    glowpy.compile(model).save(folder / "model.glow")


def test_ray_gives_the_rows_of_one_process_though_a_worker_is_killed(tmp_path):
    write_stand_ins(tmp_path)
    pq.write_table(pa.table({"id": range(200), "text": SENTENCES}), tmp_path / "in.parquet")

    job = [sys.executable, "-m", "tests.saving.ray_job", tmp_path]
    subprocess.run(job, cwd=ROOT, check=True, timeout=300)

    # Once before the kill and once after, each time with the three CPUs that Ray gave.
    assert (tmp_path / "loads").read_text().split() == ["3", "3"]
    rows = pq.read_table(tmp_path / "out").to_pylist()
    rows.sort(key=lambda row: row["id"])
    assert [(row["id"], row["text"]) for row in rows] == list(enumerate(SENTENCES))
    embedder = runpy.run_path(str(ROOT / "examples" / "embed_parquet.py"))["Embedder"]
    alone = embedder(str(tmp_path / "model.glow"), str(tmp_path / "tokenizer.json"), "text")
    expected = alone({"text": SENTENCES})["embedding"]
    np.testing.assert_array_equal([row["embedding"] for row in rows], expected)
    sums = TABLE[[WORDS.index(word) for word in SENTENCES[4].split()]].sum(axis=0)
    np.testing.assert_allclose(expected[4], sums / np.linalg.norm(sums), rtol=1e-5)


@pytest.mark.parametrize("column", [X, pa.array(list(X)).to_numpy(False)], ids=["tensor", "lists"])
def test_columns_are_fed_and_kept(column):
    batch = Predictor(product())({"x": column, "id": np.arange(5)})
    assert list(batch) == ["x", "id", "y"]
    np.testing.assert_allclose(batch["y"], X @ W, rtol=1e-4, atol=1e-5)


def test_a_compiled_model_takes_only_a_thread_count():
    model = glowpy.compile(product(), threads=1)
    assert (Predictor(model, threads=3).model.threads, model.threads) == (3, 1)
    with pytest.raises(GlowError, match="too late for backend="):
        Predictor(model, backend="interpreter")


def test_a_batch_that_does_not_fit():
    with pytest.raises(GlowError, match="missing input 'x'"):
        Predictor(product())({"id": np.arange(5)})
    with pytest.raises(GlowError, match="column 'x': its rows have different shapes"):
        Predictor(product())({"x": np.array([X[0], X[1, :3]], object)})
    with pytest.raises(GlowError, match="output 'w': it does not have a row for each"):
        Predictor(product(), outputs=["y", "w"])({"x": X})

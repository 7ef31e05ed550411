import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_digits.py"


def test_the_example_reads_held_out_digits(capsys):
    runpy.run_path(EXAMPLE)["main"](epochs=8)
    assert float(capsys.readouterr().out.splitlines()[-1]) >= 97

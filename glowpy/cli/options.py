"""The options that commands share."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

ModelPath = Annotated[
    Path, Argument(metavar="MODEL", help="An ONNX or TFLite file, a saved model, or IR text.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Samples = Annotated[
    list[Path] | None,
    Argument(
        metavar="[SAMPLE]...", help="The inputs of further calls, each an .npz file or a folder."
    ),
]
Signature = Annotated[str | None, Option(metavar="NAME", help="One of a TFLite file's signatures.")]
Calls = Annotated[int, Option(metavar="N", help="How many calls to take the medians of.")]


@dataclass(frozen=True)
class Compiling:
    """Each field is the argument of `glowpy.compile` that has its name."""

    backend: Annotated[
        str,
        Option(
            metavar="NAME",
            help="cpu, interpreter, an installed one or module:Class. A list such as opencl,cpu "
            "splits the model.",
        ),
    ] = "cpu"
    threads: Annotated[
        int | None, Option(metavar="N", help="Default: the cores that this process may use.")
    ] = None
    weights: Annotated[
        str | None,
        Option(metavar="FORMAT", help="Round matrices to bfloat16, float16, int8 or int4."),
    ] = None
    precision: Annotated[
        str | None,
        Option(metavar="NAME", help="bfloat16 or int8 lets matmuls round their operands."),
    ] = None
    winograd: Annotated[
        bool | None,
        Option("--winograd/--no-winograd", help="Whether convolutions may use Winograd's method."),
    ] = None
    signature: Signature = None

    @property
    def options(self) -> dict[str, Any]:
        first, *others = names = self.backend.split(",")
        return asdict(self) | {"backend": names if others else first}


@dataclass(frozen=True)
class Feeding:
    inputs: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]FILE",
            help="An .npz, .npy or .pb file, or a folder of them. Repeat it for more. "
            "Without it, the inputs are random.",
        ),
    ] = None
    shape: Annotated[
        list[str] | None,
        Option(metavar="NAME=1x128", help="An input's shape. Repeat it for more."),
    ] = None

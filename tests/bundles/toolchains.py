"""Builds and runs a bundle's example for each target, under an emulator where need be."""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import glowpy

HERE = Path(__file__).parent
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
_HOST = platform.machine().replace("arm64", "aarch64")
_LINUX = {
    "x86-64": ("x86_64", "max"),
    "aarch64": ("aarch64", "cortex-a53"),
    "aarch64-dotprod": ("aarch64", "cortex-a76"),
    "riscv64": ("riscv64", "rv64,v=true,vlen=128,vext_spec=v1.0"),
}
# Each with its floating-point unit, and the address of its largest memory.
BOARDS = {
    "cortex-m4": ("mps2-an386", "fpv4-sp-d16", 0x21000000),
    "cortex-m7": ("mps2-an500", "fpv5-sp-d16", 0x60000000),
}


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def call(*command, check=True, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, **options
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def compiler(target):
    """The command that compiles and links C for the target."""
    if target in BOARDS:
        processor = [f"-mcpu={target}", "-mfloat-abi=hard", f"-mfpu={BOARDS[target][1]}"]
        start = [HERE / "vectors.c", "--specs=rdimon.specs", "-Wl,--section-start=.vectors=0"]
        place = f"-Wl,-Ttext-segment={BOARDS[target][2]:#x}"
        return [tool("arm-none-eabi-gcc"), *processor, *start, place]
    architecture = _LINUX.get(target, [_HOST])[0]
    if architecture == _HOST:
        return [tool("cc"), "-pthread"]
    return [tool(f"{architecture}-linux-gnu-gcc"), "-pthread", "-static"]


def launcher(target, program, arguments, processor=None):
    if target in BOARDS:
        words = "".join(f",arg={each}" for each in ("run", *arguments))
        board = ["-M", BOARDS[target][0], "-nographic", "-monitor", "none", "-kernel", program]
        return [tool("qemu-system-arm"), *board, "-semihosting-config", f"enable=on{words}"]
    architecture, usual = _LINUX.get(target, (_HOST, None))
    if architecture == _HOST and not processor:
        return [program, *arguments]
    return [tool(f"qemu-{architecture}"), "-cpu", processor or usual, program, *arguments]


class Example:
    """A bundle, and the program that came with it."""

    def __init__(self, model, folder, target="host", **options):
        self.folder, self.target = folder, target
        is_web = target == "wasm32"
        command = [tool("node")] if is_web else compiler(target)
        glowpy.bundle(model, folder, target=target, **options)
        if not is_web:
            call(*command, *STRICT, "main.c", "net.o", "-lm", "-o", "run", cwd=folder)

    def attempt(self, arrays, processor=None):
        for name in ("in", "out"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
            (self.folder / name).mkdir()
        for number, array in enumerate(arrays):
            np.save(self.folder / "in" / f"{number}.npy", array)
        if self.target == "wasm32":
            command = ["node", HERE / "run.mjs", self.folder]
        else:
            weights = [path.name for path in self.folder.glob("net.weights")]
            command = launcher(self.target, self.folder / "run", [*weights, "in", "out"], processor)
        return call(*command, check=False, cwd=self.folder, stdin=subprocess.DEVNULL)

    def run(self, arrays, processor=None):
        done = self.attempt(arrays, processor)
        assert done.returncode == 0, done.stdout + done.stderr
        files = sorted((self.folder / "out").iterdir(), key=lambda path: int(path.stem))
        return list(map(np.load, files))

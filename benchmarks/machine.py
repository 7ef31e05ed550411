"""What a reader needs to know about where the figures came from."""

import mmap
import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from benchmarks.engines import BACKENDS


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    if info.exists() and (match := re.search(r"^model name\s*: (.+)", info.read_text(), re.M)):
        return match[1]
    return platform.processor() or platform.machine()


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


def peak_resident_megabytes() -> float:
    """Unlike getrusage, this does not inherit the peak of the parent process."""
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def describe_machine(engines: Iterable[str]) -> str:
    packages = sorted({"glowpy" if e in BACKENDS else e.partition("-")[0] for e in engines})
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return (
        f"{cpu_name()}, {os.cpu_count()} logical cores, {platform.system()}\n"
        f"Python {platform.python_version()}, {versions}"
    )

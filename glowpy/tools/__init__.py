"""Ways to see inside a model. Each function is a command too, and returns its facts as data."""

from glowpy.tools.benchmarking import bench
from glowpy.tools.comparing.search import compare
from glowpy.tools.listing import ir
from glowpy.tools.profiling.timing import profile
from glowpy.tools.reporting.page import report
from glowpy.tools.summarising import info

__all__ = ["bench", "compare", "info", "ir", "profile", "report"]

"""The graph: the IR's instructions in value form, with no buffers."""

from glowpy.graph import patterns
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.graph.rewriting import apply_rewrites
from glowpy.graph.rules import rewrite
from glowpy.graph.text import parse

__all__ = ["Builder", "Graph", "apply_rewrites", "parse", "patterns", "rewrite"]

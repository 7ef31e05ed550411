"""The instructions' test cases, with their oracles, and the way to run them on any back end."""

from glowpy.testing.checking import check_backend

__all__ = ["check_backend"]

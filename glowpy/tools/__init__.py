"""Ways to see inside a model."""

from glowpy.tools.profiling import Profile, ProfileRow, profile

__all__ = ["Profile", "ProfileRow", "profile"]

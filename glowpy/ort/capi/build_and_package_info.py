"""Which package this is."""

from glowpy.ort import __version__, package_name  # noqa: F401

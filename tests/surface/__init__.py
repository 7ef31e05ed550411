"""Holds the public names to docs/public-names.txt."""

"""The operators that run in Python between stages: those on strings, maps and image files."""

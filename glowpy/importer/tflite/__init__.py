"""Reads TensorFlow Lite files. Only this package knows their schema."""

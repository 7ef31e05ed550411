"""Writes a model's plans as an object file and a weights file, which run without Python."""

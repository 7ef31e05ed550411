"""Decompositions that every back end may use, and the pass that applies them to a function."""

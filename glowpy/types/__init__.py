"""Symbolic dimensions, conditions on them, element types, tensor types and ports."""

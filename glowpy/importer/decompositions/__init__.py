"""Decompositions into graph nodes that several importers share. None registers an operator."""

"""Ways to see inside a model."""

"""What the builder's numpy-style methods expand to. The importers use the same functions."""

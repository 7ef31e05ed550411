"""Products whose operands are narrower than float32, on the same core as those that are not."""

"""One module per family, each with a list `CASES`. Oracles share no code with the kernels."""

"""The PyTorch front end: ATen graphs, from `torch.export` or `torch.compile`, become graphs."""

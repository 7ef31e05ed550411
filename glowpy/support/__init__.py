"""Plumbing that knows nothing of neural networks: files, arrays, arguments and the system."""

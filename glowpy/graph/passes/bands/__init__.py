"""Finds the causal and sliding-window bands that attention's masks spell out."""

"""Finds the node to blame for a wrong answer."""

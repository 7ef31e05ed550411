"""Runs a program of several steps in compiled code, over one heap."""

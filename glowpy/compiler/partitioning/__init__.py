"""Shares a function among several back ends, some of which may have memory of their own."""

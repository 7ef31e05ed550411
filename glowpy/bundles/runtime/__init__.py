"""What a bundle does in Python's place, around the runtime's machine, binding and dispatch.

It is in `word_compiler`'s Python, and is compiled into every bundle.
"""

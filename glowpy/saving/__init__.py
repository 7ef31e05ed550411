"""A model's source as plain data, and the file that holds it."""

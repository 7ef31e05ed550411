"""From a file's nodes to a program, for the formats in which data may decide a shape."""

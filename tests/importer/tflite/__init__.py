"""TensorFlow Lite files, built with the makers' schema and held to LiteRT."""

"""Reading and writing stored pieces, analyses, voices and parameter versions."""

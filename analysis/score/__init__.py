"""The note table that all other packages share, and operations on it."""

"""Figured bass: reading, predicting, scoring and writing it."""

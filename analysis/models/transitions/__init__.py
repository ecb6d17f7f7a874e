"""Onset slices, and models of the transitions between them."""

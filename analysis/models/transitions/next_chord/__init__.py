"""Prediction of the exact next voicing from the preceding slices."""

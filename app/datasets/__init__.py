"""Definitions and downloads of externally published corpora."""

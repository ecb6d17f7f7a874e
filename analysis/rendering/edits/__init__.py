"""Duets that a user edited: comparison with an export, and restoration of their notation."""

"""Matching imported files to stored pieces, and moving user data between versions."""

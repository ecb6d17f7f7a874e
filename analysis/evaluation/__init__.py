"""Metrics for analyses, implied voices, second voices and figured bass."""

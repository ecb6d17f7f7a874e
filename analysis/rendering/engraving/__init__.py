"""Engraving of scores as SVG and PDF."""

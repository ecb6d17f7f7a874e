"""Harmonic analysis: keys, chords, cadences and phrases."""

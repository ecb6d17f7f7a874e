"""Rendering of scores as MIDI, WAV and MP3."""

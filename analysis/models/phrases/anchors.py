"""Reduction of a solo to monophonic anchor notes."""

from dataclasses import replace

from analysis.models.transitions.motion import compute_slice_ends
from analysis.score.slices import build_onset_slices
from analysis.score.table import Notes


def extract_anchor_notes(notes: Notes) -> Notes:
    """Return the top note at each onset, lasting until the next onset or until silence."""
    slices = build_onset_slices(notes)
    duration = compute_slice_ends(slices) - slices.onset
    return replace(notes[slices.highest], onset=slices.onset, duration=duration)

"""Identify the staff that carries the bass line."""

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.score.slices import build_onset_slices
from analysis.score.table import Notes

# A bass staff has the lowest note, while it sounds, at least this often relative to the best staff.
MIN_BASS_RATIO = 0.8
# Lower bound on a staff's fraction of slices, so that sparse staves such as timpani score low.
MIN_STAFF_PRESENCE = 0.25


def compute_staff_indices(notes: Notes) -> IntArray:
    """Return each note's 0-based staff index, counted from the top of the score."""
    return np.unique(notes.part * 1000 + notes.staff, return_inverse=True)[1]


def is_on_bass_staff(notes: Notes) -> BoolArray:
    """Return a mask of the notes on the last staff that has the bass line, in any octave."""
    slices, staff = build_onset_slices(notes), compute_staff_indices(notes)
    pitch_class = notes.midi[slices.members] % 12
    bass_fractions = np.zeros(staff.max() + 1)
    for candidate in range(len(bass_fractions)):
        is_member = slices.sounding & (staff[slices.members] == candidate)
        is_sounding = is_member.any(axis=1)
        lowest_class = pitch_class[np.arange(len(slices)), is_member.argmax(axis=1)]
        bass_count = (is_sounding & (lowest_class == pitch_class[:, 0])).sum()
        slice_count = max(int(is_sounding.sum()), MIN_STAFF_PRESENCE * len(slices))
        bass_fractions[candidate] = bass_count / slice_count
    bass_staff = np.flatnonzero(bass_fractions >= MIN_BASS_RATIO * bass_fractions.max())[-1]
    return np.asarray(staff == bass_staff)


def is_solo(notes: Notes) -> bool:
    """Return whether `notes` are all on one staff, so that their harmony is only implied."""
    return not (np.ptp(notes.part) or np.ptp(notes.staff))

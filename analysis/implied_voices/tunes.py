"""Classification of a solo as a plain tune or a compound melody."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.implied_voices.features import FOURTH, STEP
from analysis.score.slices import build_onset_slices
from analysis.score.table import Notes

MAX_CHORD_FRACTION, MAX_LEAP_FRACTION = 0.1, 0.6  # of a tune's notes
# The maximum fraction of zigzags, interpolated over the tune's range in semitones.
RANGE_SEMITONES, MAX_ZIGZAG_FRACTIONS = (14, 23), (0.2, 0)


def is_plain_tune(notes: Notes) -> bool:
    """Return whether `notes` are singable: few chords, few leaps and few zigzags.

    A zigzag is a leap of a fourth or more after which the melody returns, within three notes, to
    within a step of the leap's first note.
    """
    slices = build_onset_slices(notes)
    top = notes.midi[slices.highest]
    window = sliding_window_view(np.r_[top, top[-1], [-128] * 3], 5)
    intervals = np.abs(window[:, 1:] - window[:, :1])
    zigzags = (intervals[:, 0] >= FOURTH) & (intervals[:, 1:] <= STEP).any(axis=1)
    return bool(
        (slices.size > 1).mean() <= MAX_CHORD_FRACTION
        and (intervals[:, 0] > STEP).mean() <= MAX_LEAP_FRACTION
        and zigzags.mean() <= np.interp(np.ptp(top), RANGE_SEMITONES, MAX_ZIGZAG_FRACTIONS)
    )

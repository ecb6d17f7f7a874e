"""The log odds that each note of a solo functions as its bass."""

import numpy as np

from analysis.arrays import FloatArray
from analysis.models.network.prediction import Prediction
from analysis.score.slices import build_slices
from analysis.score.table import Notes

# Real solos carry more of their bass than the synthesized ones that trained the network. With this
# offset, about a quarter of the notes of the cello suites fall in the bass.
LOG_ODDS_OFFSET = 1.4
UPPER_NOTE_LOG_ODDS = -3.0


def estimate_bass_log_odds(notes: Notes, prediction: Prediction) -> FloatArray:
    """Return the network's log odds for each of `notes`, which has no grace notes.

    The network does not tell octaves apart, so a note above another that sounds is capped.
    """
    frames = prediction.frames
    cells = frames.find_rows(notes.onset), notes.midi % 12, frames.find_slots(notes.onset)
    log_odds = prediction.bass_role[cells].astype(np.float64) + LOG_ODDS_OFFSET
    is_lowest = notes.midi == notes.midi[build_slices(notes, notes.onset).lowest]
    return np.where(is_lowest, log_odds, np.minimum(log_odds, UPPER_NOTE_LOG_ODDS))

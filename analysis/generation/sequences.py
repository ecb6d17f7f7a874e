"""Detection of sequences: a figure restated from another pitch."""

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.score.repeated_bars import MIN_BAR_NOTES
from analysis.score.table import Notes


def is_restatement(
    notes: Notes, edges: IntArray, *, lag: int = 1, ignore_octaves: bool = False
) -> BoolArray:
    """Return whether each span between `edges` restates the span `lag` before it.

    A restatement has the same rhythm, and each interval from its first note is within a semitone.
    """
    first = np.searchsorted(notes.onset, edges)
    count = np.diff(first)
    matches = np.zeros(len(count), dtype=bool)
    matches[lag:] = count[lag:] == count[: max(len(count) - lag, 0)]
    span = np.repeat(np.arange(len(count)), count)
    rows = first[0] + np.flatnonzero(matches[span])
    span = span[matches[span]]
    earlier = rows - first[span] + first[span - lag]
    transposition = notes.midi[rows] - notes.midi[earlier]
    deviation = transposition - (notes.midi[first[span]] - notes.midi[first[span - lag]])
    if ignore_octaves:
        deviation = (deviation + 6) % 12 - 6
    same_rhythm = notes.onset[rows] - edges[span] == notes.onset[earlier] - edges[span - lag]
    matches[span[~same_rhythm | (np.abs(deviation) > 1)]] = False
    return matches


def find_sequence_bars(notes: Notes, edges: IntArray) -> BoolArray:
    """Return a mask of bars of three or more notes that restate the previous bar transposed."""
    first = np.searchsorted(notes.onset, edges)
    first_midi = np.append(notes.midi, 0)[first[:-1]]
    transposed = first_midi != np.roll(first_midi, 1)
    mask: BoolArray = is_restatement(notes, edges) & transposed & (np.diff(first) >= MIN_BAR_NOTES)
    return mask

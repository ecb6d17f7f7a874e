"""Onset slices: the notes that sound at each onset."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.score.table import Notes

SILENT = -1


@dataclass(frozen=True, eq=False)
class Slices:
    """The notes sounding at given times.

    `members` has shape (slices, maximum polyphony): rows of `notes`, lowest pitch first, padded
    with -1.
    """

    notes: Notes
    onset: IntArray
    members: IntArray

    def __len__(self) -> int:
        return len(self.onset)

    @property
    def sounding(self) -> BoolArray:
        return self.members >= 0

    @property
    def size(self) -> IntArray:
        size: IntArray = self.sounding.sum(axis=1)
        return size

    @property
    def lowest(self) -> IntArray:
        """Row of each slice's lowest note, -1 in silence."""
        return self.members[:, 0]

    @property
    def highest(self) -> IntArray:
        """Row of each slice's top note, -1 in silence."""
        return self.members[np.arange(len(self)), self.size - 1]


def build_slices(notes: Notes, times: IntArray) -> Slices:
    """Return the notes sounding at each of the ascending `times`, excluding grace notes."""
    first = np.searchsorted(times, notes.onset)
    count = np.searchsorted(times, notes.end) - first
    note = np.repeat(np.arange(len(notes)), count)
    row = np.arange(len(note)) - (np.cumsum(count) - count - first)[note]
    order = np.lexsort((-notes.part[note], notes.midi[note], row))
    note, row = note[order], row[order]
    column = np.arange(len(row)) - np.searchsorted(row, row)
    members = np.full((len(times), column.max(initial=0) + 1), -1)
    members[row, column] = note
    return Slices(notes, times, members)


def build_onset_slices(notes: Notes) -> Slices:
    return build_slices(notes, np.unique(notes.onset[notes.duration > 0]))


def compute_max_polyphony(onset: IntArray, end: IntArray) -> int:
    """Return the maximum number of simultaneous notes, without building slices."""
    ended_count = np.searchsorted(np.sort(end), np.sort(onset), side="right")
    return int((np.arange(1, len(onset) + 1) - ended_count).max())


def find_top_pitches(notes: Notes, times: IntArray) -> IntArray:
    """Return the highest pitch sounding at each of the ascending `times`, or `SILENT`."""
    return np.asarray(np.append(notes.midi, SILENT)[build_slices(notes, times).highest])

"""The table of a solo's notes with their stream assignments."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from analysis.arrays import IntArray, Table
from analysis.score.table import Notes

StreamName = Literal["bass", "tenor", "alto", "soprano"]
STREAM_NAMES: tuple[StreamName, ...] = get_args(StreamName)
BASS, TENOR, ALTO, SOPRANO = range(len(STREAM_NAMES))
# Increasing lightness (CIE L* 0, 34, 52, 68) for greyscale, with no red-green pair.
STREAM_COLOURS = ("#000000", "#0A47B0", "#D1540A", "#45AFEA")


class NoteKey(NamedTuple):
    """Identifies a note of a solo independently of its row."""

    onset: int
    midi: int
    twin: int  # the number of earlier notes with the same onset and pitch


type StreamOverrides = dict[NoteKey, int]  # the user's stream assignments


def build_note_keys(notes: Notes) -> list[NoteKey]:
    counts: Counter[tuple[int, int]] = Counter()
    keys = []
    for note in zip(notes.onset.tolist(), notes.midi.tolist(), strict=True):
        keys.append(NoteKey(*note, counts[note]))
        counts[note] += 1
    return keys


@dataclass(frozen=True, eq=False)
class ImpliedVoices(Table):
    """One row per note of the solo's `Notes`, in the same order."""

    onset: IntArray
    duration: IntArray  # as written; 0 for a grace note
    midi: IntArray
    tpc: IntArray
    stream: IntArray  # index into `STREAM_NAMES`
    held: IntArray  # perceived duration in ticks: at least `duration`

    @property
    def used_streams(self) -> list[int]:
        """The indices of the non-empty streams, highest first."""
        used: list[int] = np.unique(self.stream[self.held > 0])[::-1].tolist()
        return used

    def extract_stream(self, stream: int) -> Notes:
        """Return the notes of `stream` with their perceived durations, without grace notes."""
        rows = self[(self.stream == stream) & (self.held > 0)]
        return Notes.from_arrays(rows.onset, rows.held, rows.midi, rows.tpc)

    @property
    def previous_rows(self) -> IntArray:
        """Per note, the row of the previous non-grace note in its stream, or -1."""
        previous = np.full(len(self), -1)
        for stream in range(len(STREAM_NAMES)):
            rows = np.flatnonzero(self.stream == stream)
            main_rows = rows[self.duration[rows] > 0]
            earlier_count = np.searchsorted(self.onset[main_rows], self.onset[rows])
            previous[rows] = np.r_[-1, main_rows][earlier_count]
        return previous

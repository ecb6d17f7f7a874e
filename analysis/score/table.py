"""The note table.

Time is in integer ticks, `QUARTER` per quarter note, from the start of the score as written:
repeats are not unfolded. Pitch is sounding pitch, as a MIDI number and as a tonal pitch class, the
index on the line of fifths (`tpc`: F = -1, C = 0, G = 1, F sharp = 6), which gives the spelling.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import BoolArray, FloatArray, IntArray, StrArray, Table

# Gives integer ticks for 512th notes, nested triplets and tuplets of 5, 7, 11 and 13.
QUARTER = 2**7 * 3**2 * 5 * 7 * 11 * 13


@dataclass(frozen=True, eq=False)
class Notes(Table):
    """Sounding notes with ties merged, ordered by onset, then part, then pitch."""

    onset: IntArray
    duration: IntArray  # 0 for a grace note
    midi: IntArray
    tpc: IntArray
    part: IntArray  # index into `Score.parts`
    staff: IntArray  # from 1, within the part
    voice: IntArray  # from 1, within the part
    fermata: BoolArray

    @classmethod
    def from_arrays(
        cls, onset: ArrayLike, duration: ArrayLike, midi: ArrayLike, tpc: ArrayLike
    ) -> Self:
        """Build a table of one voice on one staff."""
        onsets = np.asarray(onset, dtype=np.int64)
        return cls(
            onset=onsets,
            duration=np.asarray(duration, dtype=np.int64),
            midi=np.asarray(midi, dtype=np.int64),
            tpc=np.asarray(tpc, dtype=np.int64),
            part=np.zeros_like(onsets),
            staff=np.ones_like(onsets),
            voice=np.ones_like(onsets),
            fermata=np.zeros(len(onsets), dtype=bool),
        )

    @property
    def end(self) -> IntArray:
        return self.onset + self.duration

    def drop_grace_notes(self) -> Self:
        return self[self.duration > 0]


@dataclass(frozen=True, eq=False)
class Bars(Table):
    """One row per written measure, so a bar split by a repeat sign has two."""

    number: StrArray  # as printed: may repeat, or be "X1"
    onset: IntArray
    duration: IntArray  # actual length; less than a full bar for an upbeat or a split bar
    offset: IntArray  # where the measure starts within its full bar; above 0 for an upbeat
    beats: IntArray  # time signature, upper number
    beat_type: IntArray
    fifths: IntArray  # key signature at sounding pitch
    repeat_start: BoolArray
    repeat_times: IntArray  # passes through a repeat that ends here; 0 with no sign
    ending: IntArray  # bit n - 1 is set under ending n; 0 outside endings
    double_bar: BoolArray  # closes with a double or final bar line
    marks: StrArray  # space-separated, of: segno coda dacapo dalsegno tocoda fine movement
    turns: StrArray  # space-separated positions in the playback order, if the file lists one
    tempo: FloatArray  # quarter notes per minute where marked, else 0

    @property
    def end(self) -> IntArray:
        return self.onset + self.duration

    @property
    def full_length(self) -> IntArray:
        """The length of a full bar in the time signature, in ticks."""
        return self.beats * 4 * QUARTER // self.beat_type

    def find_rows(self, time: IntArray) -> IntArray:
        """Return the row of the measure that contains each `time`."""
        return np.searchsorted(self.onset, time, side="right") - 1


@dataclass(frozen=True)
class Part:
    id: str
    name: str


@dataclass(frozen=True, eq=False)
class Score:
    title: str  # of the movement, else of the work
    work: str
    composer: str
    parts: tuple[Part, ...]
    bars: Bars
    notes: Notes

    @property
    def length(self) -> int:
        return int(self.bars.end[-1])

    def select_part(self, part: int) -> Self:
        notes = self.notes[self.notes.part == part]
        return replace(
            self, parts=(self.parts[part],), notes=replace(notes, part=np.zeros_like(notes.part))
        )

"""The model's time grid: one frame per beat, divided into sixteenth-note slots.

A compound beat uses all six slots. A simple beat omits the middle two, so that the last eighth of a
beat has the same slots in every metre.
"""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, IntArray, Table
from analysis.score.metre import (
    build_beat_grid,
    compute_beat_groups,
    compute_beat_lengths,
    count_beats,
)
from analysis.score.table import Bars

SLOTS_PER_FRAME = 6
EIGHTHS_PER_FRAME = 3  # on the beat, in the middle of a compound beat, and last
_SIMPLE_SIXTEENTHS = np.array([0, 1, 2, 2, 2, 3])


@dataclass(frozen=True, eq=False)
class Frames(Table):
    onset: IntArray  # negative for the beat that a short upbeat completes
    length: IntArray  # nominal beat length in ticks
    bar: IntArray  # row of `Bars`
    index: IntArray  # 0 on the downbeat
    count: IntArray  # beats in a full bar
    group: IntArray  # beats from one stress to the next
    compound: BoolArray

    def find_rows(self, time: IntArray) -> IntArray:
        return np.searchsorted(self.onset, time, side="right") - 1

    def find_slots(self, time: IntArray) -> IntArray:
        """Return the nearest slot within the frame of each `time`."""
        frame = self.find_rows(time)
        divisions = np.where(self.compound[frame], 6, 4)
        fraction = (time - self.onset[frame]) / self.length[frame]
        division = np.minimum((fraction * divisions + 0.4).astype(np.int64), divisions - 1)
        slot: IntArray = division + 2 * ((divisions == 4) & (division >= 2))
        return slot

    @property
    def slot_times(self) -> IntArray:
        """Ticks, shape (frames, slots). A simple beat's unused slots repeat its last eighth."""
        twelfths = np.where(
            self.compound[:, None], 2 * np.arange(SLOTS_PER_FRAME), 3 * _SIMPLE_SIXTEENTHS
        )
        return self.onset[:, None] + twelfths * self.length[:, None] // 12

    @property
    def strength(self) -> IntArray:
        """3 on the downbeat, 2 on a stress halfway through the bar, 1 on its other stresses."""
        stressed = self.index % self.group == 0
        halfway = stressed & (2 * self.index == self.count)
        return np.select([self.index == 0, halfway, stressed], [3, 2, 1], 0)


def build_frames(bars: Bars) -> Frames:
    beats, lengths = build_beat_grid(bars), compute_beat_lengths(bars)
    onset, bar, index = beats.onset, beats.bar, beats.index
    if offset_in_beat := bars.offset[0] % lengths[0]:
        onset, bar = np.r_[-offset_in_beat, onset], np.r_[0, bar]
        index = np.r_[bars.offset[0] // lengths[0], index]
    compound = (bars.beats % 3 == 0) & (bars.beat_type >= 8)
    count, group = count_beats(bars), compute_beat_groups(bars)
    return Frames(onset, lengths[bar], bar, index, count[bar], group[bar], compound[bar])


def find_section_ends(bars: Bars) -> BoolArray:
    """Return a mask of measures that end a section: repeat, double bar, ending or last bar."""
    next_ending = np.r_[bars.ending[1:], 0]
    is_end = (bars.repeat_times > 0) | bars.double_bar | (np.char.find(bars.marks, "fine") >= 0)
    is_end |= np.r_[bars.repeat_start[1:], True] & (bars.onset + bars.duration > bars.full_length)
    is_end |= (bars.ending > 0) & (next_ending != bars.ending)
    is_end[-1] = True
    return is_end

"""The input to the harmonic analysis: onset slices grouped into steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.arrays import BoolArray, IntArray, find_run_starts, label_runs
from analysis.score.frames import Frames, find_section_ends
from analysis.score.slices import Slices, build_onset_slices
from analysis.score.table import Bars, Notes

MIN_HYMN_NOTES_PER_SLICE, MAX_HYMN_SLICES_PER_BEAT = 2, 2.2


@dataclass(frozen=True, eq=False)
class Surface:
    """Onset slices grouped into steps.

    A step is an eighth-note span that contains an onset. Chords change only between steps.
    """

    slices: Slices
    bars: Bars
    frames: Frames

    @cached_property
    def is_hymn(self) -> bool:
        """Whether the music is in block chords, with few attacks between the beats."""
        count = len(self.slices)
        is_chordal = len(self.slices.notes) >= MIN_HYMN_NOTES_PER_SLICE * count
        return is_chordal and count <= MAX_HYMN_SLICES_PER_BEAT * len(self.frames)

    # One value per slice.

    @cached_property
    def frame(self) -> IntArray:
        return self.frames.find_rows(self.slices.onset)

    @cached_property
    def eighth(self) -> IntArray:
        """The index of the eighth note within the frame."""
        return self.frames.find_slots(self.slices.onset) // 2

    @cached_property
    def step(self) -> IntArray:
        return label_runs(3 * self.frame + self.eighth)

    @cached_property
    def on_beat(self) -> BoolArray:
        return np.equal(self.slices.onset, self.frames.onset[self.frame])

    @cached_property
    def lowest(self) -> IntArray:
        return self.slices.notes.midi[self.slices.lowest]

    @cached_property
    def highest(self) -> IntArray:
        return self.slices.notes.midi[self.slices.highest]

    @cached_property
    def closing(self) -> BoolArray:
        """Whether each slice is under a fermata or is the last of a section."""
        closing = is_under_fermata(self.slices)
        ends = self.bars.end[find_section_ends(self.bars)]
        closing[np.searchsorted(self.slices.onset, ends) - 1] = True
        return closing

    @cached_property
    def last_of_phrase(self) -> BoolArray:
        last: BoolArray = self.closing & ~np.append(self.closing[1:], False)
        return last

    # One value per step.

    @cached_property
    def first_slice(self) -> IntArray:
        """The index of each step's first slice."""
        return find_run_starts(self.step)

    @cached_property
    def onset(self) -> IntArray:
        return self.slices.onset[self.first_slice]

    @cached_property
    def strength(self) -> IntArray:
        """`Frames.strength`, or -1 off the beat."""
        return np.where(self.on_beat, self.frames.strength[self.frame], -1)[self.first_slice]

    @cached_property
    def ends_phrase(self) -> BoolArray:
        """Whether the score marks the end of a phrase at each step."""
        return np.logical_or.reduceat(self.last_of_phrase, self.first_slice)

    @cached_property
    def phrase(self) -> IntArray:
        """The number of marked phrase ends before each step."""
        return np.cumsum(self.ends_phrase) - self.ends_phrase

    @cached_property
    def step_frame(self) -> IntArray:
        return self.frame[self.first_slice]

    @cached_property
    def step_eighth(self) -> IntArray:
        return self.eighth[self.first_slice]


def build_surface(notes: Notes, bars: Bars, frames: Frames) -> Surface:
    return Surface(build_onset_slices(notes), bars, frames)


def is_under_fermata(slices: Slices) -> BoolArray:
    """Return whether a note with a fermata sounds in each slice."""
    return np.asarray((slices.notes.fermata[slices.members] & slices.sounding).any(axis=1))

"""Perceptual features of the notes of a solo, and of pairs of notes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.harmony.note_roles import is_chord_tone
from analysis.harmony.tables import Harmonies
from analysis.score.metre import compute_bar_offsets, compute_beat_lengths
from analysis.score.slices import build_onset_slices
from analysis.score.table import Bars, Notes
from analysis.theory.chords import DOMINANT_7

STEP, MAJOR_THIRD, FOURTH = 2, 4, 5  # in semitones
MEMORY_NOTES = 32  # maximum look-back distance
MIN_DRONE_NOTES = 4


@dataclass(frozen=True, eq=False)
class NoteFeatures(Table):
    """One row per note, excluding grace notes."""

    row: IntArray
    onset: IntArray
    end: IntArray
    midi: IntArray
    tpc: IntArray
    next_interval: IntArray  # signed semitones to the next note
    beat: IntArray  # beat length in ticks at the note's onset
    on_beat: BoolArray
    harmony: IntArray  # row of `Harmonies`
    chord_tone: BoolArray
    leading: BoolArray  # the key's leading note, or the third of a dominant seventh
    drone: IntArray  # ID, from 1, of a pitch that alternates with the notes of a melody; else 0
    near_drone: BoolArray  # a drone note, or a note of the melody that alternates with it
    successor_row: IntArray  # row of the next note within a step of it
    written_voice: IntArray  # the notated voice, where the solo has several at once; else 0


def extract_note_features(notes: Notes, bars: Bars, harmonies: Harmonies) -> NoteFeatures:
    harmony = harmonies.at(notes.onset)
    chord = harmonies[harmony]
    beat = compute_beat_lengths(bars)[bars.find_rows(notes.onset)]
    slices = build_onset_slices(notes)
    lowest_voice = notes.voice[slices.lowest, None]
    other_voice = slices.sounding & (notes.voice[slices.members] != lowest_voice)
    is_polyphonic = other_voice.any(axis=1)[np.searchsorted(slices.onset, notes.onset)]
    drone = _label_drones(notes)
    return NoteFeatures(
        row=np.arange(len(notes)),
        onset=notes.onset,
        end=notes.end,
        midi=notes.midi,
        tpc=notes.tpc,
        next_interval=np.diff(notes.midi, append=notes.midi[-1]),
        beat=beat,
        on_beat=compute_bar_offsets(bars, notes.onset) % beat == 0,
        harmony=harmony,
        chord_tone=is_chord_tone(notes.midi, chord),
        leading=(notes.tpc - chord.tonic == 5)
        | ((chord.quality == DOMINANT_7) & (notes.tpc - chord.root == 4)),
        drone=drone,
        near_drone=drone + np.r_[0, drone[:-1]] > 0,
        successor_row=_find_successor_rows(notes.midi),
        written_voice=notes.voice * is_polyphonic,
    )


def _find_successor_rows(midi: IntArray) -> IntArray:
    successor = np.full(len(midi), len(midi))
    for offset in range(min(MEMORY_NOTES, len(midi) - 1), 0, -1):
        near = np.flatnonzero(np.abs(midi[offset:] - midi[:-offset]) <= STEP)
        successor[near] = near + offset
    return successor


def _label_drones(notes: Notes) -> IntArray:
    labels = np.zeros_like(notes.midi)
    for parity in (0, 1):
        rows = np.arange(parity, len(notes), 2)
        starts = np.flatnonzero(np.diff(notes.midi[rows], prepend=-1))
        stops = np.r_[starts[1:], len(rows)]
        long_enough = stops - starts >= MIN_DRONE_NOTES
        for start, stop in zip(starts[long_enough], stops[long_enough], strict=True):
            run = rows[start:stop]
            is_monophonic = np.diff(notes.onset[run[0] : run[-1] + 1]).all()
            if is_monophonic and len(np.unique(notes.midi[run[:-1] + 1])) >= 3:
                labels[run] = run[0] + 1
    return labels


@dataclass(frozen=True, eq=False)
class NotePairs:
    """Earlier and later notes, whose columns broadcast against each other."""

    earlier: NoteFeatures
    later: NoteFeatures

    @cached_property
    def semitones(self) -> IntArray:
        return self.later.midi - self.earlier.midi

    @cached_property
    def size(self) -> IntArray:
        return np.abs(self.semitones)

    @cached_property
    def gap(self) -> FloatArray:
        """Beats from the earlier note's end to the later note's onset; negative if they overlap."""
        return (self.later.onset - self.earlier.end) / self.later.beat

    @cached_property
    def row_distance(self) -> IntArray:
        return self.later.row - self.earlier.row

    @cached_property
    def adjacent(self) -> BoolArray:
        """Whether the later note follows the earlier directly, or after a short rest."""
        return (self.gap == 0) | (self.row_distance == 1) & self.has_gap_within(1)

    @cached_property
    def in_memory(self) -> BoolArray:
        """Whether the earlier note is recent and no intervening note has succeeded it."""
        return (self.earlier.successor_row >= self.later.row) & self.has_gap_within(4)

    def has_gap_within(self, beats: float) -> BoolArray:
        return (self.gap >= 0) & (self.gap <= beats)

"""Enharmonic spelling of keys and chords, which are estimated by pitch class."""

from dataclasses import replace

import numpy as np

from analysis.arrays import IntArray, find_run_starts, label_runs
from analysis.harmony.surface import Surface
from analysis.harmony.tables import Harmonies
from analysis.theory.chords import DIMINISHED_7
from analysis.theory.pitch import spell_pitch_near

# Enharmonic root offsets in fifths: three for any chord, the rest for diminished sevenths.
ENHARMONIC_OFFSETS = np.array([0, -12, 12, -3, 3, -6, 6, -9, 9])


def spell_tonics(surface: Surface, key: IntArray) -> IntArray:
    """Return each step's tonic (tpc), spelled like the passage's notes: F sharp or G flat."""
    slices, passage = surface.slices, label_runs(key)
    tpc_sums = (slices.notes.tpc[slices.members] * slices.sounding).sum(axis=1)
    slice_passage = passage[surface.step]
    centre = (np.bincount(slice_passage, tpc_sums) / np.bincount(slice_passage, slices.size))[
        passage
    ]
    return spell_pitch_near(key % 12, np.rint(centre).astype(np.int64) - 2 * (key < 12))


def spell_chord_roots(surface: Surface, harmonies: Harmonies, chord: IntArray) -> Harmonies:
    """Respell each chord on the root that matches the most written note spellings.

    `harmonies` has one row per step, and `chord` numbers the runs that share a triad.
    """
    slices = surface.slices
    row, column = np.nonzero(slices.sounding)
    step, written = surface.step[row], slices.notes.tpc[slices.members[row, column]]
    offsets = written[:, None] - harmonies.tones[step]
    matches = (offsets[:, :, None] == ENHARMONIC_OFFSETS).any(axis=1)
    starts = find_run_starts(chord)
    votes = np.add.reduceat(matches, find_run_starts(chord[step]), dtype=np.int64)
    symmetric = np.logical_and.reduceat(harmonies.quality == DIMINISHED_7, starts)
    votes[~symmetric, 3:] = 0
    return replace(harmonies, root=harmonies.root + ENHARMONIC_OFFSETS[votes.argmax(axis=1)][chord])

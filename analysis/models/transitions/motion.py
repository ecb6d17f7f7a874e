"""Continuity and voice motion between consecutive slices.

Every result has one row per slice, which describes the transition into that slice.
"""

from collections.abc import Iterator

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.score.slices import Slices
from analysis.score.table import Bars
from analysis.theory.voice_leading import OCTAVE, classify_perfect_interval, is_parallel_perfect

MIN_DOUBLED_SLICES = 16  # fewer do not establish that one voice doubles another


def compute_slice_ends(slices: Slices) -> IntArray:
    """Return each slice's end: the next onset, or the start of silence if that is earlier."""
    last = (slices.notes.end[slices.members] * slices.sounding).max(axis=1)
    ends: IntArray = np.minimum(last, np.append(slices.onset[1:], last[-1:]))
    return ends


def follows_previous_slice(slices: Slices, bars: Bars) -> BoolArray:
    """Return False for the first slice, after silence, and after an ending that repeats."""
    bar = bars.find_rows(slices.onset)
    before, after = bars.ending[bar[:-1]], bars.ending[bar[1:]]
    repeats = (after > 0) | (bars.repeat_times[bar[:-1]] > 0)
    leaves_ending = (before > 0) & (after != before) & repeats
    return np.append(False, (compute_slice_ends(slices)[:-1] == slices.onset[1:]) & ~leaves_ending)


def assign_written_voices(slices: Slices) -> IntArray:
    """Return note rows by notated voice, shape (slices, voices), with -1 at a rest.

    The last voice of the score comes first. Each note of a chord is a separate voice, counted from
    the top.
    """
    notes = slices.notes
    voice_key = (notes.part * 2**16 + notes.staff) * 2**16 + notes.voice
    row, column = np.nonzero(slices.sounding)
    note = slices.members[row, column]
    order = np.lexsort((-column, voice_key[note], row))
    row, note = row[order], note[order]
    indices = np.arange(len(note))
    starts = (np.diff(row, prepend=-1) != 0) | (np.diff(voice_key[note], prepend=-1) != 0)
    depth = indices - np.maximum.accumulate(indices * starts)
    keys, voice = np.unique(-(voice_key[note] * 2**10 + depth), return_inverse=True)
    voices = np.full((len(slices), len(keys)), -1)
    voices[row, voice] = note
    return voices


def compute_voice_intervals(slices: Slices, voices: IntArray) -> tuple[IntArray, BoolArray]:
    """Return the semitones that each of `voices` moves, and whether it sounds in both slices."""
    midi = slices.notes.midi[voices]
    both_sound = np.zeros(voices.shape, dtype=bool)
    both_sound[1:] = (voices[1:] >= 0) & (voices[:-1] >= 0)
    return np.diff(midi, axis=0, prepend=midi[:1]) * both_sound, both_sound


def find_parallel_voices(slices: Slices, voices: IntArray) -> Iterator[tuple[int, int, int, int]]:
    """Yield (slice, FIFTH or OCTAVE, voice, voice) for each perfect parallel.

    Octave leaps do not count. A voice that mostly doubles an earlier one, as instruments double the
    choir, is ignored.
    """
    midi, sounds = slices.notes.midi[voices], voices >= 0
    distinct = np.ones(voices.shape[1], dtype=bool)
    for voice in range(voices.shape[1] - 1):
        if not distinct[voice]:
            continue
        later = slice(voice + 1, None)
        pitches, others = midi[:, [voice]], midi[:, later]
        interval = classify_perfect_interval(pitches, others)
        both = sounds[:, later] & sounds[:, [voice]]
        doubled = ((interval == OCTAVE) & both).sum(axis=0)
        slice_count = sounds[:, later].sum(axis=0).clip(min=MIN_DOUBLED_SLICES)
        distinct[later] &= 2 * doubled <= slice_count
        is_parallel = is_parallel_perfect((pitches[:-1], pitches[1:]), (others[:-1], others[1:]))
        is_parallel &= np.diff(pitches, axis=0) % 12 != 0
        for row, other in np.argwhere(is_parallel & both[:-1] & both[1:] & distinct[later]):
            yield int(row) + 1, int(interval[row, other]), voice, voice + 1 + int(other)

"""Perceived durations: each note is sustained until another event displaces it."""

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.harmony.note_roles import is_chord_tone
from analysis.harmony.tables import Harmonies
from analysis.implied_voices.features import STEP, NoteFeatures, NotePairs
from analysis.implied_voices.table import BASS
from analysis.score.frames import build_frames, find_section_ends
from analysis.score.table import Bars


def compute_held_ends(
    notes: NoteFeatures, stream: IntArray, bars: Bars, harmonies: Harmonies
) -> IntArray:
    """Return each note's perceived end: its stream's next onset or a break, or else a beat."""
    next_onset = _find_next_onsets(notes, stream)
    moves_soon = next_onset - notes.end <= notes.beat
    # An on-beat bass note is stable even outside the chord, as a pedal.
    stable = notes.chord_tone | moves_soon | ((stream == BASS) & notes.on_beat)
    decay_end = np.where(stable, notes.onset + _compute_decay_lengths(notes, bars), notes.end)
    cutoff = np.minimum(next_onset, _find_next_breaks(notes, bars))
    limit = np.minimum(decay_end, cutoff)
    limit = _truncate_at_foreign_chord(notes, limit, harmonies)
    limit = _truncate_at_displacement(notes, stream, limit, moves_soon)
    frames = build_frames(bars)
    limit = np.where(limit == cutoff, limit, frames.onset[frames.find_rows(limit)])
    return np.maximum(notes.end, limit)


def is_false_relation(tpc: IntArray, other_tpc: IntArray) -> BoolArray:
    """Return whether two tonal pitch classes have the same letter and differ by a semitone."""
    return np.abs(tpc - other_tpc) == 7


def _find_next_onsets(notes: NoteFeatures, stream: IntArray) -> IntArray:
    sentinel = np.iinfo(np.int64).max
    next_onset = np.empty_like(notes.onset)
    for index in np.unique(stream):
        onsets = notes.onset[stream == index]
        next_row = np.searchsorted(onsets, onsets, side="right")
        next_onset[stream == index] = np.r_[onsets, sentinel][next_row]
    return next_onset


def _compute_decay_lengths(notes: NoteFeatures, bars: Bars) -> IntArray:
    """Return each note's maximum perceived duration: one bar, or two bars of one beat."""
    return np.maximum(bars.full_length[bars.find_rows(notes.onset)], 2 * notes.beat)


def _find_next_breaks(notes: NoteFeatures, bars: Bars) -> IntArray:
    """Return, per note, the time of the next rest in the solo or section boundary."""
    latest_end = np.maximum.accumulate(notes.end)
    rest_onsets = latest_end[np.r_[notes.onset[1:] > latest_end[:-1], True]]
    section_ends = bars.end[find_section_ends(bars)]
    breaks = np.unique(np.r_[rest_onsets, section_ends, bars.onset[bars.repeat_start]])
    return np.asarray(breaks[np.searchsorted(breaks, notes.onset, side="right")])


def _truncate_at_foreign_chord(
    notes: NoteFeatures, limit: IntArray, harmonies: Harmonies
) -> IntArray:
    """Return `limit` truncated at the first chord that does not contain the note."""
    limit, rows, chord = limit.copy(), notes.row, notes.harmony
    while len(rows):
        chord = chord + 1
        reaches = np.r_[harmonies.onset, limit.max()][chord] < limit[rows]
        rows, chord = rows[reaches], chord[reaches]
        foreign = ~is_chord_tone(notes.midi[rows], harmonies[chord])
        limit[rows[foreign]] = harmonies.onset[chord[foreign]]
    return limit


def _truncate_at_displacement(
    notes: NoteFeatures, stream: IntArray, limit: IntArray, moves_soon: BoolArray
) -> IntArray:
    """Truncate `limit` where another stream crosses, forms a false relation or is a step away.

    A note whose own stream moves next (`moves_soon`) is not truncated by a step.
    """
    limit, rows, offset = limit.copy(), notes.row, 0
    while len(rows):
        offset += 1
        rows = rows[rows + offset < len(notes)]
        rows = rows[notes.onset[rows + offset] < limit[rows]]
        pair = NotePairs(notes[rows], notes[rows + offset])
        crosses = pair.semitones * (stream[rows + offset] - stream[rows]) < 0
        both_chord_tones = pair.earlier.chord_tone & pair.later.chord_tone & (pair.size == STEP)
        clashes = (pair.size <= STEP) & ~both_chord_tones & ~moves_soon[rows]
        displaced = crosses | clashes | is_false_relation(pair.earlier.tpc, pair.later.tpc)
        displaced &= pair.later.onset > pair.earlier.onset
        limit[rows[displaced]] = pair.later.onset[displaced]
    return limit

"""Each note's scale degree, chord membership and successor."""

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.harmony.tables import Harmonies
from analysis.score.table import Notes
from analysis.theory.pitch import get_pitch_class

NO_NOTE = -1
PITCH_STRIDE = 1024  # greater than any interval between two notes


def compute_scale_degrees(tpc: IntArray, tonic: IntArray) -> IntArray:
    """Return the degree of `tpc` above `tonic`, from 1 to 7, by letter name."""
    degrees: IntArray = (tpc - tonic) * 4 % 7 + 1
    return degrees


def is_chord_tone(midi: IntArray, harmonies: Harmonies) -> BoolArray:
    """Return whether each pitch is a chord tone or the pedal of its row of `harmonies`."""
    chord = np.column_stack([harmonies.pitch_classes, get_pitch_class(harmonies.bass)])
    mask: BoolArray = (chord == midi[:, None] % 12).any(axis=1)
    return mask


def find_next_notes(notes: Notes) -> IntArray:
    """Return the row of the next non-grace note on each note's staff, or `NO_NOTE`.

    Among simultaneous candidates, take the nearest in pitch, preferring the same voice.
    """
    staff = _compute_dense_ranks(notes.part * 2**16 + notes.staff)
    times = np.unique(notes.onset)
    slot = staff * (len(times) + 1) + np.searchsorted(times, notes.onset)
    end_slot = staff * (len(times) + 1) + np.searchsorted(times, notes.end)
    non_grace = np.flatnonzero(notes.duration > 0)
    if not len(non_grace):
        return np.full(len(notes), NO_NOTE)
    onset_slots = np.unique(slot[non_grace])
    next_slot = onset_slots[np.searchsorted(onset_slots, end_slot).clip(max=len(onset_slots) - 1)]
    voice = _compute_dense_ranks(notes.voice)
    voice_slot, next_voice_slot = (slots * (voice.max() + 1) + voice for slots in (slot, next_slot))
    in_voice = non_grace[
        _find_nearest_pitches(
            voice_slot[non_grace], notes.midi[non_grace], next_voice_slot, notes.midi
        )
    ]
    on_staff = non_grace[
        _find_nearest_pitches(slot[non_grace], notes.midi[non_grace], next_slot, notes.midi)
    ]
    following = np.where(voice_slot[in_voice] == next_voice_slot, in_voice, on_staff)
    return np.where((next_slot >= end_slot) & (staff[following] == staff), following, NO_NOTE)


def _compute_dense_ranks(values: IntArray) -> IntArray:
    return np.searchsorted(np.unique(values), values)


def _find_nearest_pitches(
    group: IntArray, midi: IntArray, query_group: IntArray, query_midi: IntArray
) -> IntArray:
    """Return the index of the nearest pitch in each `query_group`; arbitrary if it is empty."""
    keys, queries = group * PITCH_STRIDE + midi, query_group * PITCH_STRIDE + query_midi
    order = np.argsort(keys, kind="stable")
    above = np.searchsorted(keys[order], queries)
    lower, upper = order[(above - 1).clip(0)], order[above.clip(max=len(keys) - 1)]
    lower_is_nearer: BoolArray = abs(keys[lower] - queries) <= abs(keys[upper] - queries)
    nearest: IntArray = np.where(lower_is_nearer, lower, upper)
    return nearest

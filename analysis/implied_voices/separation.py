"""Separation of a solo into implied voices, using its harmonic analysis."""

import numpy as np

from analysis.arrays import IntArray
from analysis.harmony.tables import Harmonies
from analysis.implied_voices.bass import estimate_bass_log_odds
from analysis.implied_voices.costs import iter_assignment_costs
from analysis.implied_voices.durations import compute_held_ends
from analysis.implied_voices.features import extract_note_features
from analysis.implied_voices.search import decode_streams
from analysis.implied_voices.table import ImpliedVoices, StreamOverrides, build_note_keys
from analysis.models.network.prediction import Prediction
from analysis.score.table import Notes, Score


def estimate_voices(solo: Score, harmonies: Harmonies, prediction: Prediction) -> ImpliedVoices:
    """Assign each note of `solo`, which has one staff, to a stream."""
    notes = solo.notes.drop_grace_notes()
    log_odds = estimate_bass_log_odds(notes, prediction)
    features = extract_note_features(notes, solo.bars, harmonies)
    stream = decode_streams(iter_assignment_costs(notes, features, log_odds))
    return build_implied_voices(solo, harmonies, _assign_grace_notes(solo.notes, stream), {})


def build_implied_voices(
    solo: Score, harmonies: Harmonies, stream: IntArray, overrides: StreamOverrides
) -> ImpliedVoices:
    """Assign the notes of `solo` to `stream`, apply `overrides` and compute held durations."""
    notes = solo.notes
    is_main = notes.duration > 0
    if overrides:
        override = np.array([overrides.get(key, -1) for key in build_note_keys(notes)])
        stream = np.where(override < 0, stream, override)
        stream = np.where(override < 0, _assign_grace_notes(notes, stream[is_main]), override)
    held = np.zeros_like(notes.duration)
    features = extract_note_features(notes[is_main], solo.bars, harmonies)
    ends = compute_held_ends(features, stream[is_main], solo.bars, harmonies)
    held[is_main] = ends - features.onset
    return ImpliedVoices(notes.onset, notes.duration, notes.midi, notes.tpc, stream, held)


def _assign_grace_notes(notes: Notes, stream: IntArray) -> IntArray:
    """Extend `stream` to all `notes`: a grace note joins the closest pitch that it leads to."""
    main_notes = notes.drop_grace_notes()
    all_streams = np.empty(len(notes), dtype=np.int64)
    all_streams[notes.duration > 0] = stream
    for row in np.flatnonzero(notes.duration == 0):
        next_row = min(np.searchsorted(main_notes.onset, notes.onset[row]), len(main_notes) - 1)
        onset = main_notes.onset[next_row]
        first, last = np.searchsorted(main_notes.onset, [onset, onset + 1])
        distance = np.abs(main_notes.midi[first:last] - notes.midi[row])
        all_streams[row] = stream[first + distance.argmin()]
    return all_streams

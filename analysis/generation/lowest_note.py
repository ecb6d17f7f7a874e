"""Baseline engine: each beat's lowest solo note in the lowest playable octave, without a seed.

It ignores the style.
"""

import msgspec
import numpy as np

from analysis.generation.attacks import build_attacks
from analysis.generation.engine import Engine, EngineInput, Voice
from analysis.score.metre import build_beat_grid
from analysis.score.slices import build_slices
from analysis.score.table import Notes, Score


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """This engine has no settings."""


def generate_lowest_notes(request: EngineInput) -> Voice:
    anchors = find_lowest_note_per_beat(request.solo)
    lowest_by_class = {pitch % 12: pitch for pitch in reversed(request.options.playable)}
    lowest = np.array([lowest_by_class[midi % 12] for midi in anchors.midi.tolist()])
    attacks = build_attacks(anchors, request.solo.length, request.fixed)
    midi = np.where(attacks.is_fixed, attacks.midi, lowest[attacks.anchor])
    tpc = np.where(attacks.is_fixed, attacks.tpc, anchors.tpc[attacks.anchor])
    return Voice(Notes.from_arrays(attacks.onset, attacks.duration, midi, tpc))


def find_lowest_note_per_beat(solo: Score) -> Notes:
    """Return each beat's lowest note, skipping a sub-beat upbeat unless it has the only notes."""
    notes, beats = solo.notes.drop_grace_notes(), build_beat_grid(solo.bars).onset
    if not (beats < notes.end.max()).any():
        beats = np.union1d(0, beats)
    times = np.union1d(beats, notes.onset[notes.onset >= beats[0]])
    lowest_row = build_slices(notes, times).lowest
    beat = (np.searchsorted(beats, times, side="right") - 1)[lowest_row >= 0]
    lowest_row = lowest_row[lowest_row >= 0]
    order = np.lexsort((notes.midi[lowest_row], beat))
    beat, first = np.unique(beat[order], return_index=True)
    selected = notes[lowest_row[order][first]]
    lengths = np.diff(beats, append=solo.length)
    return Notes.from_arrays(beats[beat], lengths[beat], selected.midi, selected.tpc)


ENGINE = Engine(algorithm_version=1, settings=Settings, generate=generate_lowest_notes)

"""Metrics of a second voice that need no reference.

Ties are merged, grace notes are excluded and repeats are not unfolded. An *attack* is a new note of
the second voice; a *move* is two attacks with no rest between them. Every metric is a count out of
a total, so that it can be summed over pieces.
"""

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.generation.sequences import find_sequence_bars, is_restatement
from analysis.harmony.tables import Cadences
from analysis.ml.ratios import Ratio, compute_ratio
from analysis.score.metre import build_beat_grid
from analysis.score.slices import SILENT, build_slices, find_top_pitches
from analysis.score.table import QUARTER, Notes, Score
from analysis.theory.pitch import get_pitch_class
from analysis.theory.voice_leading import DISSONANT_INTERVALS, is_low_second, is_parallel_perfect


def compute_voice_metrics(
    solo: Score, voice: Notes, cadences: Cadences | None = None
) -> dict[str, Ratio]:
    """Return the metrics of `voice`, which must be monophonic. `cadences` are the solo's."""
    solo_notes, voice = solo.notes.drop_grace_notes(), voice.drop_grace_notes()
    beats = build_beat_grid(solo.bars).onset
    on_beat, solo_on_beat = find_top_pitches(voice, beats), find_top_pitches(solo.notes, beats)
    two_part = (on_beat != SILENT) & (build_slices(solo.notes, beats).size == 1)
    interval = np.abs(solo_on_beat - on_beat)[two_part] % 12
    both_sound = (on_beat != SILENT) & (solo_on_beat != SILENT)

    anchor = find_top_pitches(solo.notes, voice.onset)
    is_move = voice.end[:-1] == voice.onset[1:]
    motion = np.diff(voice.midi)
    distance = np.abs(motion[is_move])
    oscillates = (motion[1:] == -motion[:-1]) & np.isin(np.abs(motion[1:]), (1, 2))
    next_beat = np.append(beats, solo.length)[np.searchsorted(beats, voice.onset)]
    repeats_class = np.zeros(len(voice), dtype=bool)
    repeats_class[1:] = is_move & (motion % 12 == 0)
    bar_lines = np.append(solo.bars.onset, solo.length)
    restated = is_restatement(voice, bar_lines, ignore_octaves=True)
    beat_parallels = _has_parallels(on_beat, solo_on_beat)[both_sound[:-1] & both_sound[1:]]
    cadential = None if cadences is None else has_cadential_bass(voice, cadences)
    masks = {
        "doubling": interval == 0,
        "clashes": np.isin(interval, DISSONANT_INTERVALS),
        "parallels": _has_parallels(voice.midi, anchor)[is_move],
        "beat_parallels": beat_parallels,
        "above": (anchor != SILENT) & (voice.midi > anchor),
        "steps": (distance == 1) | (distance == 2),
        "repeats": distance == 0,
        "wide": distance > 12,
        "coverage": on_beat != SILENT,
        "syncopation": (voice.onset < next_beat) & (voice.end > next_beat),
        "rocking": oscillates[is_move[:-1] & is_move[1:]],
        "cadence": cadential,
        "over": _is_above_chord_bass(solo_notes, voice),
        "sequence": restated[find_sequence_bars(solo_notes, bar_lines)],
        "silent": on_beat == SILENT,
        "grinds": _has_sustained_low_second(solo_notes, voice)[anchor != SILENT],
        "twice": repeats_class[anchor != SILENT],
    }
    return {name: compute_ratio(mask) for name, mask in masks.items() if mask is not None}


def has_cadential_bass(voice: Notes, cadences: Cadences) -> BoolArray:
    """Return, per PAC, whether `voice` sounds the tonic one or two notes after the dominant."""
    perfect = cadences[cadences.kind == "PAC"]
    row = build_slices(voice, perfect.onset).lowest
    padded = np.r_[SILENT, SILENT, SILENT, voice.midi % 12]
    last_three = padded[row[:, None] + np.arange(1, 4)]
    has_dominant = (last_three[:, :2] == get_pitch_class(perfect.tonic + 1)[:, None]).any(axis=1)
    matches: BoolArray = has_dominant & (last_three[:, 2] == get_pitch_class(perfect.tonic))
    return matches


def _is_above_chord_bass(solo: Notes, voice: Notes) -> BoolArray:
    """Return whether `voice` is above the lowest note of each solo chord.

    Only chords of three or more notes that begin while the voice sounds are included.
    """
    onset, first, size = np.unique(solo.onset, return_index=True, return_counts=True)
    pitch = find_top_pitches(voice, onset)
    mask = (size >= 3) & (pitch != SILENT)
    is_above: BoolArray = (pitch > np.minimum.reduceat(solo.midi, first))[mask]
    return is_above


def _has_sustained_low_second(solo: Notes, voice: Notes) -> BoolArray:
    """Return whether each note of `voice` forms a low second with `solo` for an eighth note."""
    first = np.searchsorted(voice.end, solo.onset, side="right")
    count = np.searchsorted(voice.onset, solo.end) - first
    solo_notes = solo[np.repeat(np.arange(len(solo)), count)]
    row = np.arange(len(solo_notes)) + np.repeat(first - (np.cumsum(count) - count), count)
    voice_notes = voice[row]
    overlap_start = np.maximum(voice_notes.onset, solo_notes.onset)
    overlap = np.minimum(voice_notes.end, solo_notes.end) - overlap_start
    sustained = is_low_second(voice_notes.midi, solo_notes.midi) & (overlap >= QUARTER // 2)
    return np.isin(np.arange(len(voice)), row[sustained])


def _has_parallels(voice: IntArray, solo: IntArray) -> BoolArray:
    """Return whether each consecutive pair in `voice` is in perfect parallels with `solo`."""
    solo_sounds: BoolArray = (solo[:-1] != SILENT) & (solo[1:] != SILENT)
    return solo_sounds & is_parallel_perfect((voice[:-1], voice[1:]), (solo[:-1], solo[1:]))

"""The implied voices combined with a second voice into one contrapuntal texture.

A note's implied sustain is truncated where it would break a rule. Written notes are unchanged,
except that the implied bass omits some notes that the second voice doubles.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np

from analysis.arrays import BoolArray, IntArray
from analysis.harmony.note_roles import is_chord_tone
from analysis.harmony.tables import Harmonies
from analysis.implied_voices.durations import is_false_relation
from analysis.implied_voices.features import STEP
from analysis.implied_voices.table import BASS, STREAM_NAMES, ImpliedVoices
from analysis.score.frames import build_frames
from analysis.score.slices import build_slices
from analysis.score.table import Bars, Notes
from analysis.theory.voice_leading import (
    DISSONANT_INTERVALS,
    OCTAVE,
    classify_perfect_interval,
    is_parallel_perfect,
)

HARSH_INTERVALS = (1, 11)  # semitones, modulo 12


def fit_streams_to_bass(
    voices: ImpliedVoices, second_voice: Notes, bars: Bars, harmonies: Harmonies
) -> ImpliedVoices:
    voices = replace(voices, held=_truncate_at_bass_clashes(voices, second_voice, bars, harmonies))
    voices = replace(voices, held=_truncate_at_harsh_intervals(voices, bars))
    parts = [*map(voices.extract_stream, range(len(STREAM_NAMES))), second_voice]
    held = voices.held.copy()
    for stream, other in permutations(range(len(parts)), 2):
        if stream < len(STREAM_NAMES):
            rows = np.flatnonzero((voices.stream == stream) & (voices.held > 0))
            rows = rows[_starts_parallels(parts[stream], parts[other])]
            held[rows] = voices.duration[rows]
    return replace(voices, held=held)


def remove_bass_doublings(voices: ImpliedVoices, second_voice: Notes) -> ImpliedVoices:
    """Silence each implied bass note that is reached in parallel octaves with `second_voice`."""
    if len(second_voice) < 2:
        return voices
    rows = np.flatnonzero((voices.stream == BASS) & (voices.held > 0))
    previous, current = voices[rows[:-1]], voices[rows[1:]]
    next_row = np.searchsorted(second_voice.onset, current.onset).clip(1, len(second_voice) - 1)
    doubled = (
        (second_voice.onset[next_row] == current.onset)
        & (classify_perfect_interval(current.midi, second_voice.midi[next_row]) == OCTAVE)
        & is_parallel_perfect(
            (previous.midi, current.midi),
            (second_voice.midi[next_row - 1], second_voice.midi[next_row]),
        )
        & (second_voice.onset[next_row - 1] < previous.onset + previous.held)
    )
    held = voices.held.copy()
    held[rows[1:][doubled]] = 0
    return replace(voices, held=held)


def _find_sustained_notes(voices: ImpliedVoices, times: IntArray) -> tuple[IntArray, IntArray]:
    """Return (index into `times`, note row) for each note sustained past its written end."""
    end = voices.onset + voices.duration
    sustained = np.flatnonzero(voices.held > voices.duration)
    sustained = sustained[np.argsort(end[sustained], kind="stable")]
    tails = Notes.from_arrays(
        end[sustained], (voices.held - voices.duration)[sustained], sustained, sustained
    )
    sounding = build_slices(tails, times)
    time_index, column = np.nonzero(sounding.sounding)
    return time_index, sustained[sounding.members[time_index, column]]


def _truncate_held(voices: ImpliedVoices, rows: IntArray, times: IntArray) -> IntArray:
    held = voices.held.copy()
    np.minimum.at(held, rows, np.maximum(times - voices.onset[rows], voices.duration[rows]))
    return held


def _truncate_at_harsh_intervals(voices: ImpliedVoices, bars: Bars) -> IntArray:
    """Truncate a sustain at a semitone, or at a major seventh or minor ninth on a beat."""
    frames, attacked = build_frames(bars), voices[voices.duration > 0]
    time_index, row = _find_sustained_notes(voices, attacked.onset)
    time = attacked.onset[time_index]
    interval = np.abs(voices.midi[row] - attacked.midi[time_index])
    beat = frames.onset[frames.find_rows(time)]
    clashes = (interval == 1) | (time == beat) & np.isin(interval % 12, HARSH_INTERVALS)
    return _truncate_held(voices, row[clashes], beat[clashes])


def _truncate_at_bass_clashes(
    voices: ImpliedVoices, second_voice: Notes, bars: Bars, harmonies: Harmonies
) -> IntArray:
    """Truncate a sustain at a beat dissonance, second, crossing or false relation with the bass."""
    if not len(second_voice):
        return voices.held
    frames = build_frames(bars)
    times = np.unique(np.r_[frames.onset, second_voice.onset, voices.onset + voices.duration])
    bass = build_slices(second_voice, times)
    times, highest = times[bass.size > 0], bass.highest[bass.size > 0]
    time_index, row = _find_sustained_notes(voices, times)
    time, note, bass_note = times[time_index], voices[row], second_voice[highest[time_index]]
    beat = frames.onset[frames.find_rows(time)]
    chord = harmonies[harmonies.at(time)]
    both_chord_tones = is_chord_tone(note.midi, chord) & is_chord_tone(bass_note.midi, chord)
    interval = note.midi - bass_note.midi
    clashes = (
        (time == beat) & np.isin(np.abs(interval) % 12, DISSONANT_INTERVALS) & ~both_chord_tones
        | (interval != 0) & (np.abs(interval) <= STEP)
        | (interval < 0) & (note.stream != BASS)
        | is_false_relation(note.tpc, bass_note.tpc)
    )
    return _truncate_held(voices, row[clashes], beat[clashes])


def _starts_parallels(part: Notes, other: Notes) -> BoolArray:
    """Return a mask of notes of `part` that lead into parallel fifths or octaves with `other`."""
    mask = np.zeros(len(part), dtype=bool)
    if len(other) > 1:
        next_row = np.searchsorted(other.onset, part.onset[1:]).clip(1, len(other) - 1)
        edges = [part.end[:-1], other.onset[next_row], other.end[next_row - 1]]
        contiguous = np.all(edges == part.onset[1:], axis=0)
        mask[:-1] = contiguous & is_parallel_perfect(
            (part.midi[:-1], part.midi[1:]), (other.midi[next_row - 1], other.midi[next_row])
        )
    return mask

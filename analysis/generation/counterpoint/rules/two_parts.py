"""Rules on the intervals and relative motion of the two parts."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.generation.constraints import REST
from analysis.generation.counterpoint.rules.inputs import IMPERFECT, BeatPair, Note, Tone, Violation
from analysis.models.network.prediction import quantize_scores
from analysis.models.roughness import Curve, compute_interval_roughness
from analysis.theory.voice_leading import (
    DISSONANT_INTERVALS,
    PERFECT_INTERVALS,
    classify_perfect_interval,
    is_low_second,
)

CONTRARY_MOTION_FACTOR = 0.15  # cost of consecutives in contrary motion, relative to parallels

# Lookup tables indexed by the solo's MIDI pitch, then the voice's.
_SOLO, _VOICE = np.ogrid[:128, :128]
_BOTH_SOUND = (_SOLO != REST) & (_VOICE != REST)
_INTERVAL = np.where(_BOTH_SOUND, np.abs(_SOLO - _VOICE) % 12, -1)
_PERFECT: NDArray[np.int8] = (classify_perfect_interval(_SOLO, _VOICE) * _BOTH_SOUND).astype(
    np.int8
)
_DISSONANT = np.isin(_INTERVAL, DISSONANT_INTERVALS)
_IMPERFECT_CONSONANCE = np.isin(_INTERVAL, IMPERFECT)
_SUSPENSION = np.isin(_INTERVAL, (1, 2, 5)) & (_SOLO > _VOICE)
_LOW_SECOND: BoolArray = is_low_second(_SOLO, _VOICE) & _BOTH_SOUND
_VOICE_ABOVE: BoolArray = (_VOICE > _SOLO) & _BOTH_SOUND


def score_roughness(tone: Tone) -> Violation:
    """Its overtones beat against the solo's."""
    roughness = _look_up_pair(_build_roughness_table(tone.role.curve), tone.low, tone)
    return tone.inverse_temperature * tone.slot_fraction * roughness


def is_held_low_second(tone: Tone) -> Violation:
    """Holds a low second against the solo."""
    return tone.slot_fraction * _look_up_pair(_LOW_SECOND, tone.sustained_low, tone)


def is_unison(tone: Tone) -> Violation:
    """Plays the very note that the solo does."""
    return tone.stress * (tone.low != REST) * (tone.midi == tone.low)


def is_above_lowest_note(tone: Tone) -> Violation:
    """Lies over the solo's lowest note, so that the solo is left holding the bass."""
    return (tone.slot_fraction + tone.stress) * _look_up_pair(_VOICE_ABOVE, tone.low, tone)


def is_above_melody(tone: Tone) -> Violation:
    """Lies over all that the solo plays, on a beat."""
    return tone.stress * _look_up_pair(_VOICE_ABOVE, tone.top, tone)


def is_above_implied_bass(tone: Tone) -> Violation:
    """Climbs over a bass note of the solo that the ear still holds."""
    return tone.slot_fraction * _look_up_pair(_VOICE_ABOVE, tone.implied_bass, tone)


def is_above_chord_bottom(tone: Tone) -> Violation:
    """Lies over the bottom of a chord that the solo strikes."""
    return _look_up_pair(_VOICE_ABOVE, tone.chord_bottom, tone)


def is_below_melody(tone: Tone) -> Violation:
    """A descant dips under the solo."""
    return (tone.slot_fraction + tone.stress) * (tone.sounding & (tone.midi <= tone.top))


def is_offbeat_dissonance(note: Note) -> Violation:
    """Strikes a dissonance together with the solo, between beats."""
    dissonant = _look_up_pair(_DISSONANT, note.low, note) & ~note.doubles
    return ~note.on_beat & note.solo_attack & dissonant


def clashes_with_held_note(note: Note) -> Violation:
    """Passes outside the chord while the solo holds a chord or a trill."""
    return (~note.on_beat & ((note.top != note.low) | note.has_trill)) * note.non_chord_probability


def is_offbeat_doubling(note: Note) -> Violation:
    """Strikes the solo's note with it, between beats."""
    return ~note.on_beat & note.solo_attack & note.doubles


def is_unresolved_dissonance(note: Note) -> Violation:
    """A note outside the chord is reached or left by leap."""
    rises = note.before.held & (note.semitones > 0)
    departure = note.before.dissonance_weight * (~note.by_step | rises)
    return departure + note.dissonance_weight * ~note.by_step


def resolves_suspension(note: Note) -> Violation:
    """Resolves a suspension by falling a step."""
    suspended = note.before.held & note.before.solo_attack
    suspended &= _SUSPENSION[note.before.top, note.before.midi]
    return suspended & (note.semitones < 0) & note.by_step


def score_consecutives(note: Note) -> Violation:
    """Moves in fifths or octaves with the solo."""
    from_attack = _score_parallels(note, note.before.midi, note.before.top_at_attack)
    return np.maximum(from_attack, _score_parallels(note, note.before.midi, note.top_before))


def has_beat_parallels(note: Note) -> Violation:
    """Makes parallel fifths or octaves with the solo from one beat to the next."""
    parallels = _score_parallels(note, note.midi[note.run_start], note.top[note.run_start])
    return note.on_beat & (parallels == 1)


def repeats_perfect_interval(pair: BeatPair) -> Violation:
    """Makes a fifth or an octave with the solo on two beats running."""
    interval = pair.after.compute_interval(pair.after.top)
    repeated = pair.before.compute_interval(pair.before.top) == interval
    repeated |= pair.before.compute_interval(pair.after.top_before) == interval
    # A leap of a fourth can be inverted to a fifth in the opposite direction.
    weight = np.select([pair.semitones == 0, np.abs(pair.semitones) == 5], [0, 0.2], 1)
    cost: FloatArray = weight * (repeated & np.isin(interval, PERFECT_INTERVALS))
    return cost


def moves_in_parallel_thirds(note: Note) -> Violation:
    """Moves with the solo in thirds, sixths or tenths."""
    imperfect = _look_up_pair(_IMPERFECT_CONSONANCE, note.top, note)
    imperfect &= note.solo_attack & ~note.in_run & ~note.held
    same_direction = (note.top - note.before.top) * note.semitones > 0
    is_small_move = (note.top_before == note.before.top) & (note.distance < 5)
    return imperfect & np.roll(imperfect, 1) & same_direction & is_small_move


def _score_parallels(note: Note, previous: IntArray, solo_previous: IntArray) -> FloatArray:
    """Return 1 for parallels from the `previous` pitches, and less for contrary motion."""
    interval = _look_up_pair(_PERFECT, note.top, note)
    previous_interval = _PERFECT.take(solo_previous * 128 + previous)
    rows = np.flatnonzero((interval > 0) & (interval == previous_interval))
    motion, solo_motion = note.midi[rows] - previous[rows], note.top[rows] - solo_previous[rows]
    violation = np.zeros(len(interval))
    contrary_cost = CONTRARY_MOTION_FACTOR * (motion % 12 != 0)
    violation[rows] = np.where(motion * solo_motion > 0, 1, contrary_cost)
    return violation


def _look_up_pair[T: np.generic](table: NDArray[T], solo_midi: IntArray, voice: Tone) -> NDArray[T]:
    values: NDArray[T] = table.take(solo_midi * 128 + voice.midi)
    return values


@cache
def _build_roughness_table(curve: Curve) -> FloatArray:
    """Return roughness in excess of the baseline, that of the solo's note with its lower octave."""
    table = quantize_scores(compute_interval_roughness(curve))
    baseline = table[_SOLO, (_SOLO - 12).clip(0)]
    return (table - baseline) * _BOTH_SOUND

"""Rules on pitch classes, relative to the chord, the solo and the plan."""

import numpy as np

from analysis.generation.constraints import REST
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.rules.inputs import IMPERFECT, BeatPair, Sound, Violation
from analysis.theory.voice_leading import DISSONANT_INTERVALS

# Indexed by semitones; the last entry is for a rest.
DISSONANT = np.isin(np.arange(13), DISSONANT_INTERVALS)
THIRD_OR_SIXTH = np.isin(np.arange(13), IMPERFECT)


def score_unlikely_bass(sound: Sound) -> Violation:
    """Differs from the bass that the solo implies."""
    return sound.stress * ~sound.annotated * (sound.pedal == FREE) * sound.bass_cost


def score_unlikely_move(pair: BeatPair) -> Violation:
    """Is reached from the beat before as a bass seldom is."""
    costs = pair.after.context.predictions.approach_cost
    return costs[pair.after.segment, pair.before.pitch_class, pair.after.pitch_class]


def differs_from_implied_bass(sound: Sound) -> Violation:
    """Differs from a bass note that the solo itself has struck."""
    differs = sound.sounding & (sound.compute_semitones_above(sound.implied_bass) != 0)
    return sound.stress * (sound.low_is_bass & sound.solo_attack) * differs


def is_non_chord_tone(sound: Sound) -> Violation:
    """Lies outside the chord."""
    return sound.stress * (sound.pedal == FREE) * sound.non_chord_probability


def is_other_inversion(sound: Sound) -> Violation:
    """Is not the bass that the analysis gives the chord."""
    inverts = sound.sounding & (sound.pitch_class != sound.chord_bass)
    return sound.stress * sound.confidence * inverts


def is_inverted_chord(sound: Sound) -> Violation:
    """Is not the root, under a plain tune that has no bass of its own to follow."""
    return sound.stress * (sound.sounding & ~sound.annotated & (sound.pitch_class != sound.root))


def contradicts_annotation(sound: Sound) -> Violation:
    """Leaves the chord of a given analysis, or does not begin it on its bass."""
    weight = np.where(sound.new_chord, 0.5 + sound.on_beat / 2, sound.stress) * sound.annotated
    inverts = sound.sounding & (sound.pitch_class != sound.chord_bass)
    return weight * (inverts & (sound.new_chord | ~sound.in_chord))


def is_outside_key(sound: Sound) -> Violation:
    """Lies outside the key."""
    return sound.inverse_temperature * sound.slot_fraction * (sound.outside_key & sound.sounding)


def is_cross_relation(sound: Sound) -> Violation:
    """Contradicts the solo's sharp, flat or natural."""
    return sound.slot_fraction * sound.cross_related


def is_six_four(sound: Sound) -> Violation:
    """Puts the fifth of the chord in the bass."""
    intended = sound.annotated & (sound.chord_bass == sound.fifth)
    intended |= (sound.pedal != FREE) | (sound.next_dominant == sound.fifth)
    weight = sound.stress * ~intended * (1 + (sound.strength > 0) + 2 * sound.is_opening)
    solo_has_root = sound.low % 12 == sound.root
    return weight * (sound.pitch_class == sound.fifth) * (1 + solo_has_root)


def doubles_solo(sound: Sound) -> Violation:
    """Only doubles the solo's one note, which is worse if that is not its bass."""
    applies = (sound.top == sound.low) & (sound.pedal == FREE) & (sound.cadence_bass == FREE)
    return sound.stress * applies * np.where(sound.low_is_bass, 1, 1.6) * sound.doubles


def is_beat_dissonance(sound: Sound) -> Violation:
    """Is dissonant with the solo on a beat."""
    return sound.on_beat & DISSONANT[sound.compute_interval(sound.low)] & ~sound.doubles


def is_imperfect_consonance(sound: Sound) -> Violation:
    """Makes a third, a sixth or a tenth with the solo."""
    return sound.stress * THIRD_OR_SIXTH[sound.compute_interval(sound.top)]


def lacks_range_below(sound: Sound) -> Violation:
    """Cannot be played under the solo, which is near the bottom of its range."""
    lowest = sound.role.floor + sound.compute_semitones_above(sound.role.floor)
    bottom = np.where(sound.implied_bass == REST, sound.low, sound.implied_bass)
    weight = sound.slot_fraction + sound.stress / 2 + 3 * (sound.chord_bottom != REST)
    return weight * (sound.sounding & (bottom != REST) & (lowest > bottom))


def holds_through_chord_change(pair: BeatPair) -> Violation:
    """Stays where it is while the harmony moves."""
    chord_changes = pair.after.new_chord & (pair.after.pedal == FREE)
    return pair.same_class * chord_changes * (0.3 + pair.after.non_chord_probability)


def is_unresolved_leading_note(pair: BeatPair) -> Violation:
    """Leaves a leading note by leap as the harmony moves."""
    is_leading_note = (pair.before.pitch_class == pair.before.leading_note) & pair.before.in_chord
    return is_leading_note & pair.after.new_chord & (np.abs(pair.semitones) > 2)


def leaps_from_dissonance(pair: BeatPair) -> Violation:
    """Leaps from a beat on which it lay outside the chord."""
    leaps = np.abs(pair.semitones) > 2
    return pair.before.non_chord_probability * (pair.before.pedal == FREE) * leaps


def matches_parent_note(sound: Sound) -> Violation:
    """Is the note that the rewrite should replace."""
    return sound.stress * (sound.pitch_class == sound.parent_class)


def get_pitch_noise(sound: Sound) -> Violation:
    """The seed's nudge to this note."""
    return sound.on_beat * sound.pitch_noise

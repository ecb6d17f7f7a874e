"""Rules that enforce the plan: cadences, pedals, rests and sequences."""

import numpy as np

from analysis.arrays import BoolArray, FloatArray
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.rules.inputs import BeatPair, Moment, Note, Sound, Violation


def misses_cadence(sound: Sound) -> Violation:
    """Is not the note on which a cadence arrives."""
    missed = (sound.pitch_class != sound.cadence_bass) & (sound.sounding | (sound.rest_weight == 0))
    return sound.cadence_weight * (sound.on_beat & (sound.cadence_bass != FREE)) * missed


def is_late_dominant(pair: BeatPair) -> Violation:
    """Has no dominant on the beat before a cadence."""
    dominant = pair.after.dominant
    return pair.after.cadence_weight * (dominant != FREE) * (pair.before.pitch_class != dominant)


def lacks_dominant(note: Note) -> Violation:
    """Reaches a cadence without the dominant, or a note after it."""
    direct = note.before.pitch_class == note.dominant
    indirect = ~note.before.on_beat & (np.roll(note.pitch_class, 2) == note.dominant)
    missing = note.on_beat & (note.dominant != FREE) & ~direct
    return note.cadence_weight * missing * (1 - 0.85 * indirect)


def opens_on_tonic(sound: Sound) -> Violation:
    """Opens the piece on its tonic."""
    is_opening = sound.segment == sound.context.segments.is_opening.argmax()
    on_tonic = (sound.root == sound.tonic) & (sound.pitch_class == sound.tonic)
    return is_opening & sound.on_beat & on_tonic


def interrupts_cadence(moment: Moment) -> Violation:
    """Moves again where a cadence should be held."""
    return (moment.cadence_bass != FREE) & ~(moment.is_arrival & moment.on_beat)


def is_during_fermata(moment: Moment) -> Violation:
    """Is struck while the solo holds a fermata, or during the last chord."""
    return moment.in_fermata


def leaves_pedal(sound: Sound) -> Violation:
    """Leaves a pedal note."""
    return sound.slot_fraction * (sound.pedal != FREE) * (sound.pitch_class != sound.pedal)


def repeats_pedal(moment: Moment) -> Violation:
    """Strikes a pedal again, above all within a bar."""
    return (moment.pedal != FREE) * (1 - 0.6 * (moment.on_beat & (moment.strength == 3)))


def is_mid_phrase_rest(sound: Sound) -> Violation:
    """Rests where the phrase gives no reason to."""
    return sound.slot_fraction * (1 - sound.rest_weight) * ~sound.sounding


def omits_bass_note(sound: Sound) -> Violation:
    """Rests where a bass to this solo would strike a new note."""
    omitted = sound.on_beat & (sound.rest_weight < 1) & ~sound.sounding
    return omitted * sound.attack_odds.clip(0, 3)


def is_mid_bar_entry(pair: BeatPair) -> Violation:
    """Comes back from a rest in the middle of a bar."""
    weight = 1 - 0.5 * (pair.after.strength > 0) * pair.before.rest_weight**2
    cost: FloatArray = weight * (
        (pair.after.strength < 3) & ~pair.before.sounding & pair.after.sounding
    )
    return cost


def releases_fermata_early(pair: BeatPair) -> Violation:
    """Stops while the solo still holds a fermata."""
    return pair.after.in_fermata & pair.before.sounding & ~pair.after.sounding


def ignores_planned_rest(sound: Sound) -> Violation:
    """Plays on an upbeat, after a cadence, or through the solo's silence."""
    return sound.slot_fraction * sound.rest_weight**4 * sound.sounding


def differs_from_skeleton(note: Note) -> Violation:
    """Differs from the structural bass, which is the same on every instrument."""
    return note.on_beat & (note.pitch_class != note.skeleton[note.segment])


def breaks_sequence(deviates: BoolArray) -> Violation:
    """Differs from the answer that the same figure has elsewhere."""
    return deviates

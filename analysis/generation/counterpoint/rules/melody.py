"""Rules on the voice's melodic contour and playability."""

import numpy as np

from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.rules.inputs import BeatPair, Note, Sound, Tone, Violation

TYPICAL_MOVE_SEMITONES = 3
# The difficulty of singing a leap, indexed by semitones.
LEAP_COSTS = np.array([0, 0, 0, 0.5, 0.5, 0.55, 1.5, 0.6, 1.1, 1.1, 2.2, 2.8, 0.8, *[9.0] * 115])
BEAT_LEAP_COSTS = np.array([0, 0, 0, 0.5, 0.5, 0.55, 3])
LOW_REGISTER_SEMITONES = 5  # above the lowest string, where fast notes respond poorly


def score_motion(note: Note) -> Violation:
    """Lies further than usual from the note before."""
    return note.inverse_temperature * (note.distance - TYPICAL_MOVE_SEMITONES) * (note.distance > 0)


def score_leap(note: Note) -> Violation:
    """Is reached by leap."""
    return LEAP_COSTS[note.distance]


def score_beat_leap(pair: BeatPair) -> Violation:
    """Lies a leap from the note on the beat before."""
    return BEAT_LEAP_COSTS[np.abs(pair.semitones)]


def is_repeated_note(note: Note) -> Violation:
    """Repeats the note before, in any octave."""
    repeated = note.both_sound & (note.pitch_class == note.before.pitch_class)
    cadential = (note.pitch_class == note.next_dominant) & (note.distance == 12)
    weight = np.where(note.on_beat & (note.strength > 1), 1, 1.5 + (note.distance == 0))
    return (repeated & ~cadential) * weight


def repeats_across_barline(pair: BeatPair) -> Violation:
    """Begins a bar on the note that ended the last."""
    return pair.same_class & (pair.after.strength == 3) & (pair.after.pedal == FREE)


def is_augmented_leap(note: Note) -> Violation:
    """Is reached by an augmented interval."""
    return ((note.fifths >= 6) & (note.distance > 1)) | (note.fifths <= -9)


def is_augmented_second(pair: BeatPair) -> Violation:
    """Lies an augmented second or a diminished third from the note on the beat before."""
    return pair.both_sound & (np.abs(pair.after.tpc - pair.before.tpc) >= 9)


def is_chromatic_step(note: Note) -> Violation:
    """Alters the note before by a semitone."""
    return np.abs(note.fifths) == 7


def leaps_from_leading_note(note: Note) -> Violation:
    """Leaves a leading note by more than a third."""
    is_leading_note = note.before.pitch_class == note.before.leading_note
    return is_leading_note & (note.distance > 4) & note.before.in_chord


def is_passing_note(note: Note) -> Violation:
    """Passes by step from the note before to the note after."""
    on_offbeat_eighth = ~note.on_beat & (note.slot % 2 == 0)
    same_direction = note.semitones * note.after.semitones > 0
    return on_offbeat_eighth & note.by_step & note.after.by_step & same_direction


def is_neighbour_note(note: Note) -> Violation:
    """Steps aside and straight back."""
    return ~note.on_beat & note.by_step & (note.before.midi == note.after.midi)


def is_leap_reversal(note: Note) -> Violation:
    """Leaps one way and then the other."""
    reverses = note.semitones * note.after.semitones <= -9
    return ~note.on_beat & reverses & ~note.by_step & ~note.after.by_step


def score_register(tone: Tone) -> Violation:
    """Strays from the instrument's best register for this passage."""
    lowest, distance = tone.role.lowest, tone.role.distance
    if tone.role.descant:
        centre = np.maximum(tone.mean_pitch + 10, lowest + 9)
    else:
        centre = (tone.mean_pitch - distance).clip(lowest + 8, lowest + 26 - distance)
    return tone.on_beat * (tone.sounding * ((tone.midi - centre) / 9) ** 2)


def is_low_run(note: Note) -> Violation:
    """Is a quick note at the bottom of the lowest string."""
    is_low = note.midi < note.role.lowest + LOW_REGISTER_SEMITONES
    return note.sounding & is_low & (~note.on_beat | (note.stop < 6))


def is_outside_first_position(sound: Sound) -> Violation:
    """Has no place in the first position."""
    return sound.on_beat & sound.sounding & ~np.isin(sound.pitch_class, sound.role.playable % 12)


def is_on_lowest_string(tone: Tone) -> Violation:
    """Is stopped on the lowest string."""
    lowest, second = (*tone.role.open_strings, 0, 0)[:2]
    return tone.slot_fraction * ((lowest < tone.midi) & (tone.midi < second))


def lacks_open_string(sound: Sound) -> Violation:
    """Is a note that no open string gives."""
    strings = np.array(sound.role.open_strings) % 12
    stopped = sound.sounding & ~np.isin(sound.pitch_class, strings)
    return sound.slot_fraction * (stopped & bool(len(strings)))


def is_stopped_note(tone: Tone) -> Violation:
    """Needs a finger, where an open string might do."""
    return tone.slot_fraction * (tone.sounding & ~np.isin(tone.midi, tone.role.open_strings))

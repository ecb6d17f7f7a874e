"""Rules on note onsets and durations."""

import numpy as np

from analysis.arrays import BoolArray, FloatArray
from analysis.generation.counterpoint.plan.cadences import FREE
from analysis.generation.counterpoint.rules.inputs import Moment, Note, Violation

MIN_SIXTEENTH_FRACTION = 0.1  # of the solo's beats; below this, sixteenths are penalized


def score_unlikely_attack(moment: Moment) -> Violation:
    """Is struck where a bass to this solo seldom is."""
    return -moment.attack_odds.clip(-4, 3)


def is_new_note(moment: Moment) -> Violation:
    """Is one more note."""
    return np.ones_like(moment.slot)


def is_offbeat_sixteenth(moment: Moment) -> BoolArray:
    """Is struck on a sixteenth between the eighths."""
    return moment.slot % 2 == 1


def is_faster_than_solo(moment: Moment) -> Violation:
    """Is a sixteenth, in a piece where the solo has hardly any."""
    sixteenth_fraction = moment.context.solo.solo_attack[:, 1::2].any(axis=1).mean()
    return is_offbeat_sixteenth(moment) & bool(sixteenth_fraction < MIN_SIXTEENTH_FRACTION)


def score_short_note(moment: Moment) -> Violation:
    """Is struck on a weak beat, or worse, between beats."""
    weight: FloatArray = np.where(
        moment.on_beat, (moment.strength < 1) + 0.5 * (moment.strength < 3), 10
    )
    return weight


def is_offbeat_during_run(moment: Moment) -> Violation:
    """Moves between beats while the solo runs."""
    return ~moment.on_beat & moment.in_run


def is_weak_beat_during_run(moment: Moment) -> Violation:
    """Moves on a weak beat while the solo runs within one chord."""
    return moment.on_beat & moment.in_run & (moment.strength < 1) & ~moment.new_chord


def is_complementary_attack(moment: Moment) -> Violation:
    """Moves between beats where the solo does not."""
    return ~moment.on_beat & ~moment.solo_attack & (moment.slot % 2 == 0)


def is_during_held_note(moment: Moment) -> Violation:
    """Keeps the pulse while the solo holds."""
    solo_holds = (moment.attack_count == 0) | (moment.on_beat & ~moment.solo_attack)
    applies = solo_holds & (moment.cadence_bass == FREE) & (moment.slot % 2 == 0)
    return applies * (0.4 + 0.6 * moment.on_beat)


def is_syncopation(note: Note) -> Violation:
    """Is held into a stronger beat."""
    return note.held & (note.strength > note.context.segments.strength[note.origin])


def is_held_weak_beat(note: Note) -> Violation:
    """Begins on a weak beat and is held through the next, where the solo moves."""
    return note.held & note.solo_attack & (note.context.segments.strength[note.origin] == 0)


def is_imitation(note: Note) -> Violation:
    """Takes up a motive of the solo, where the solo holds or pauses."""
    return note.imitates


def get_attack_noise(moment: Moment) -> Violation:
    """The seed's nudge to strike here."""
    return moment.attack_noise

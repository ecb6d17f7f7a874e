"""Inputs to the rules. Every array broadcasts, so a rule evaluates all candidates at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from weakref import proxy

import numpy as np
from numpy.typing import NDArray

from analysis.arrays import BoolArray, FloatArray, IntArray
from analysis.generation.constraints import REST
from analysis.generation.counterpoint.context.builder import Context
from analysis.generation.counterpoint.context.solo import CLASS_COUNT, MIDI_TO_CLASS, REST_CLASS
from analysis.generation.counterpoint.role import Role
from analysis.score.frames import SLOTS_PER_FRAME

IMPERFECT = (3, 4, 8, 9)  # thirds and sixths, in semitones
# The degree to which each candidate violates a rule: a mask, or numbers near 1.
type Violation = NDArray[np.bool_ | np.integer | np.floating]
type Selector[Source, T: np.generic] = Callable[[Source], NDArray[T]]


def _define_column[T: np.generic](select: Selector[Context, T]) -> cached_property[NDArray[T]]:
    """Return a `Moment` property that reads a (segments) or (segments, slots) column."""

    def gather_values(moment: Moment) -> NDArray[T]:
        column = select(moment.context)
        values: NDArray[T] = column.take(moment.segment if column.ndim == 1 else moment.flat_index)
        return values

    return cached_property(gather_values)


def _define_class_column[T: np.generic](
    select: Selector[Context, T],
) -> cached_property[NDArray[T]]:
    """Return a `Sound` property that reads a column whose last axis is the pitch class."""

    def gather_values(sound: Sound) -> NDArray[T]:
        column = select(sound.context)
        index = sound.segment if column.ndim == 2 else sound.flat_index
        values: NDArray[T] = column.take(index * CLASS_COUNT + sound.pitch_class)
        return values

    return cached_property(gather_values)


def _define_shifted_column[T: np.generic](select: Selector[Note, T]) -> cached_property[NDArray[T]]:
    """Return a `Neighbour` property that reads an attribute of its `note` from adjacent rows."""

    def shift_values(neighbour: Neighbour) -> NDArray[T]:
        values = select(neighbour.note)
        return np.concatenate([values[-neighbour.shift :], values[: -neighbour.shift]])

    return cached_property(shift_values)


@dataclass(eq=False)
class Moment:
    """One `slot` of a `segment`. Each column of the context is gathered on first access."""

    context: Context
    segment: IntArray
    slot: IntArray

    times = _define_column(lambda context: context.segments.times)
    slot_fraction = _define_column(lambda context: context.segments.slot_fraction)
    stress = _define_column(lambda context: context.segments.stress)
    strength = _define_column(lambda context: context.segments.strength)
    is_opening = _define_column(lambda context: context.segments.is_opening)
    contiguous = _define_column(lambda context: context.segments.contiguous)
    top = _define_column(lambda context: context.solo.top)
    low = _define_column(lambda context: context.solo.low)
    top_before = _define_column(lambda context: context.solo.top_before)
    solo_attack = _define_column(lambda context: context.solo.solo_attack)
    chord_bottom = _define_column(lambda context: context.solo.chord_bottom)
    sustained_low = _define_column(lambda context: context.solo.sustained_low)
    implied_bass = _define_column(lambda context: context.solo.implied_bass)
    low_is_bass = _define_column(lambda context: context.solo.low_is_bass)
    has_trill = _define_column(lambda context: context.solo.has_trill)
    attack_count = _define_column(lambda context: context.solo.attack_count)
    in_run = _define_column(lambda context: context.solo.in_run)
    mean_pitch = _define_column(lambda context: context.solo.mean_pitch)
    root = _define_column(lambda context: context.chords.root)
    fifth = _define_column(lambda context: context.chords.fifth)
    leading_note = _define_column(lambda context: context.chords.leading_note)
    chord_bass = _define_column(lambda context: context.chords.chord_bass)
    confidence = _define_column(lambda context: context.chords.confidence)
    annotated = _define_column(lambda context: context.chords.annotated)
    new_chord = _define_column(lambda context: context.chords.new_chord)
    tonic = _define_column(lambda context: context.chords.tonic)
    attack_odds = _define_column(lambda context: context.predictions.attack_odds)
    inverse_temperature = _define_column(lambda context: context.predictions.inverse_temperature)
    attack_noise = _define_column(lambda context: context.predictions.attack_noise)
    cadence_bass = _define_column(lambda context: context.outline.cadence_bass)
    cadence_weight = _define_column(lambda context: context.outline.cadence_weight)
    dominant = _define_column(lambda context: context.outline.dominant)
    next_dominant = _define_column(lambda context: context.outline.next_dominant)
    is_arrival = _define_column(lambda context: context.outline.is_arrival)
    pedal = _define_column(lambda context: context.outline.pedal)
    rest_weight = _define_column(lambda context: context.outline.rest_weight)
    in_fermata = _define_column(lambda context: context.outline.in_fermata)
    parent_class = _define_column(lambda context: context.parent_class)

    @property
    def role(self) -> Role:
        return self.context.role

    @cached_property
    def flat_index(self) -> IntArray:
        return self.segment * SLOTS_PER_FRAME + self.slot

    @cached_property
    def on_beat(self) -> BoolArray:
        """Whether this is the first slot of its segment."""
        return self.slot == 0


@dataclass(eq=False)
class Sound(Moment):
    """A pitch class, or `REST_CLASS`, at a moment."""

    pitch_class: IntArray

    doubles = _define_class_column(lambda context: context.solo.doubles)
    in_chord = _define_class_column(lambda context: context.chords.in_chord)
    outside_key = _define_class_column(lambda context: context.chords.outside_key)
    cross_related = _define_class_column(lambda context: context.chords.cross_related)
    tpc = _define_class_column(lambda context: context.chords.tpc)
    bass_cost = _define_class_column(lambda context: context.predictions.bass_cost)
    non_chord_probability = _define_class_column(
        lambda context: context.predictions.non_chord_probability
    )
    pitch_noise = _define_class_column(lambda context: context.predictions.pitch_noise)

    @cached_property
    def sounding(self) -> BoolArray:
        return self.pitch_class != REST_CLASS

    def compute_semitones_above(self, midi: IntArray | int) -> IntArray:
        """Return the semitones from the solo's note `midi` up to this pitch class, modulo 12."""
        return (self.pitch_class - midi) % 12

    def compute_interval(self, midi: IntArray) -> IntArray:
        """Return semitones modulo 12 from the lower part up, assuming no crossing; -1 in a rest."""
        above = self.compute_semitones_above(midi)
        semitones = above if self.role.descant else -above % 12
        return np.where(self.sounding & (midi != REST), semitones, -1)


@dataclass(eq=False)
class Tone(Sound):
    """A MIDI pitch, or `REST`, at a moment."""

    pitch_class: IntArray = field(init=False)
    midi: IntArray

    def __post_init__(self) -> None:
        self.pitch_class = MIDI_TO_CLASS[self.midi]


@dataclass(eq=False)
class BeatPair:
    """The pitch classes on two consecutive beats."""

    before: Sound
    after: Sound

    @cached_property
    def both_sound(self) -> BoolArray:
        return self.before.sounding & self.after.sounding

    @cached_property
    def semitones(self) -> IntArray:
        """The smallest signed interval between the two, or 0 to or from a rest."""
        return ((self.after.pitch_class - self.before.pitch_class + 6) % 12 - 6) * self.both_sound

    @cached_property
    def same_class(self) -> BoolArray:
        return self.both_sound & (self.semitones == 0)


@dataclass(eq=False)
class Note(Tone):
    """Concatenated runs of notes, each from a segment's first note to the next segment's first."""

    stop: IntArray  # exclusive end slot within its segment; 0 for a run's last note
    origin: IntArray  # the segment in which the note begins
    run_start: IntArray  # the row of its run's first note
    imitates: BoolArray  # belongs to an imitation of a solo motive
    skeleton: IntArray  # (segments): the planned pitch classes

    @cached_property
    def before(self) -> Neighbour:
        return Neighbour(proxy(self), 1)

    @cached_property
    def after(self) -> Neighbour:
        return Neighbour(proxy(self), -1)

    @cached_property
    def in_segment(self) -> BoolArray:
        """Whether the note is not the last of its run, which belongs to the next segment."""
        return self.stop > 0

    @cached_property
    def follows_previous(self) -> BoolArray:
        """Whether the note is attacked directly after the previous note of its run."""
        return ~self.held & np.where(self.in_segment, ~self.on_beat, self.contiguous)

    @cached_property
    def held(self) -> BoolArray:
        """Whether the note is held over from an earlier segment."""
        return self.origin != self.segment

    @cached_property
    def top_at_attack(self) -> IntArray:
        return self.context.solo.top.take(self.origin * SLOTS_PER_FRAME + self.slot)

    @cached_property
    def both_sound(self) -> BoolArray:
        return self.sounding & self.before.sounding

    @cached_property
    def semitones(self) -> IntArray:
        """The signed interval from the previous note, or 0 to or from a rest."""
        return (self.midi - self.before.midi) * self.both_sound

    @cached_property
    def distance(self) -> IntArray:
        return np.abs(self.semitones)

    @cached_property
    def fifths(self) -> IntArray:
        """The interval from the previous note, measured upwards on the line of fifths."""
        return (self.tpc - self.before.tpc) * np.sign(self.semitones)

    @cached_property
    def by_step(self) -> BoolArray:
        return self.both_sound & (self.distance <= 2)

    @cached_property
    def dissonance_weight(self) -> FloatArray:
        """The degree to which the note is a non-chord tone that requires stepwise motion."""
        return self.non_chord_probability**2 * (2 - self.on_beat) * (self.pitch_class != self.pedal)


@dataclass(frozen=True)
class Neighbour:
    """A view of `note` shifted to the previous or next row."""

    note: Note  # weak proxy: a reference cycle would keep every chunk's arrays alive
    shift: int

    midi = _define_shifted_column(lambda note: note.midi)
    pitch_class = _define_shifted_column(lambda note: note.pitch_class)
    tpc = _define_shifted_column(lambda note: note.tpc)
    sounding = _define_shifted_column(lambda note: note.sounding)
    held = _define_shifted_column(lambda note: note.held)
    on_beat = _define_shifted_column(lambda note: note.on_beat)
    semitones = _define_shifted_column(lambda note: note.semitones)
    by_step = _define_shifted_column(lambda note: note.by_step)
    in_chord = _define_shifted_column(lambda note: note.in_chord)
    dissonance_weight = _define_shifted_column(lambda note: note.dissonance_weight)
    leading_note = _define_shifted_column(lambda note: note.leading_note)
    top = _define_shifted_column(lambda note: note.top)
    top_at_attack = _define_shifted_column(lambda note: note.top_at_attack)
    solo_attack = _define_shifted_column(lambda note: note.solo_attack)

"""The plan as per-segment columns."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import BoolArray, FloatArray, IntArray, Table
from analysis.generation.constraints import REST
from analysis.generation.counterpoint.context.solo import SoloColumns
from analysis.generation.counterpoint.plan.cadences import FREE, CadenceGoals
from analysis.generation.counterpoint.plan.segments import Segments
from analysis.models.network.windows import compute_moving_sum
from analysis.score.table import Notes

# Preference for a rest in each situation, from 0 to 1.
PHRASE_END_REST, CADENCE_REST, IMPLIED_BASS_REST = 0.85, 1.0, 0.62
REPEAT_REST = 0.6  # an ending may be shortened to avoid a bad transition at a repeat


@dataclass(frozen=True, eq=False)
class Outline(Table):
    cadence_bass: IntArray  # (segments, slots): the pitch class that a cadence holds, else `FREE`
    cadence_weight: FloatArray  # the weight of that cadence
    dominant: IntArray  # at a cadence's arrival, the pitch class that must precede it; else `FREE`
    next_dominant: IntArray  # `dominant` of the next segment
    is_arrival: BoolArray
    pedal: IntArray  # pitch class, or `FREE`
    rest_weight: FloatArray  # (segments, slots): preference for a rest, from 0 to 1
    in_fermata: BoolArray  # (segments, slots): in a solo fermata, or after the final arrival


def build_outline(
    segments: Segments,
    notes: Notes,
    solo: SoloColumns,
    *,
    goals: CadenceGoals,
    pedal: IntArray,
    phrase_onsets: IntArray,
) -> Outline:
    """Build the columns from `goals`, the per-frame `pedal` and `phrase_onsets`."""
    times = segments.times
    latest = np.searchsorted(goals.onset, segments.onset, side="right") - 1

    def take_latest(column: IntArray, default: int) -> IntArray:
        return np.asarray(np.append(column, default)[latest])

    holding = times < take_latest(goals.end, 0)[:, None]
    is_arrival = segments.onset == take_latest(goals.onset, -1)
    cadence_weight = np.append(goals.weight, 0)[latest]
    dominant = np.where(is_arrival, take_latest(goals.dominant, FREE), FREE)
    after_goal = ~holding & (times < take_latest(goals.resume, 0)[:, None])
    # A full-weight cadence, its dominant, and the rest after any cadence override a pedal.
    is_strong = cadence_weight == 1
    cadential = (is_strong & holding[:, 0]) | after_goal[:, 0]
    cadential |= np.roll(is_strong & (dominant != FREE), -1)
    pedal = np.where(cadential, FREE, pedal[segments.frame])

    cadence_rest = np.where(is_strong, CADENCE_REST, PHRASE_END_REST)[:, None] * after_goal
    rest_preference = np.maximum.reduce(
        [
            _find_long_silences(solo),
            PHRASE_END_REST * _find_phrase_upbeats(segments, phrase_onsets),
            IMPLIED_BASS_REST * _find_implied_bass_segments(segments, solo),
        ]
    )
    rest_weight = np.maximum(cadence_rest, (rest_preference * (pedal == FREE))[:, None]) * ~holding
    upbeat = (segments.upbeat | _find_dance_upbeats(segments, notes)) & ~holding[:, 0]
    rest_weight[upbeat], pedal[upbeat] = 1, FREE
    rest_weight[segments.before_jump & holding[:, 0] & ~is_arrival] = REPEAT_REST
    return Outline(
        cadence_bass=np.where(holding, take_latest(goals.bass, FREE)[:, None], FREE),
        cadence_weight=cadence_weight,
        dominant=dominant,
        next_dominant=np.roll(dominant, -1),
        is_arrival=is_arrival,
        pedal=pedal,
        rest_weight=rest_weight,
        in_fermata=_find_fermata_slots(notes, times) | (times > np.append(0, goals.onset)[-1]),
    )


def _find_long_silences(solo: SoloColumns) -> BoolArray:
    """Return a mask of the solo's long rests, in which the voice may rest too."""
    sounding = (solo.top != REST).any(axis=1).astype(np.float64)
    return np.equal(compute_moving_sum(sounding, 2, 1), 0)


def _find_phrase_upbeats(segments: Segments, phrase_onsets: IntArray) -> BoolArray:
    """Return a mask of the weak beats before a stress in which a phrase begins."""
    first, stop = np.searchsorted(phrase_onsets, [segments.onset, segments.end])
    begins_phrase: BoolArray = first < stop
    return begins_phrase & (segments.strength < 1) & (np.roll(segments.strength, -1) >= 2)


def _find_dance_upbeats(segments: Segments, notes: Notes) -> BoolArray:
    """Return a mask of the dance's upbeats that follow a solo note held from the downbeat."""
    downbeats = np.append(segments.onset[segments.strength == 3], segments.onset[-1])
    bar = np.searchsorted(downbeats, segments.onset, side="right").clip(1, len(downbeats) - 1)
    start, upbeat = downbeats[bar - 1], downbeats[bar] - downbeats[0]
    first = np.searchsorted(notes.onset, start, "right")
    onset_count = np.searchsorted(notes.onset, upbeat) - first
    is_long = (onset_count == 0) & (upbeat - start >= downbeats[0])
    mask: BoolArray = is_long & np.isin(upbeat, notes.onset) & (segments.onset >= upbeat)
    return mask


def _find_implied_bass_segments(segments: Segments, solo: SoloColumns) -> BoolArray:
    """Return a mask of where the solo's implied bass moves or is held to the end of the bar."""
    bass_sounds = (solo.implied_bass[:, [0, 4]] != REST).all(axis=1) & (segments.strength < 3)
    bass_moves = (solo.low_is_bass & solo.solo_attack).sum(axis=1) > 1
    ends_bar = bass_sounds & (np.roll(segments.strength, -1) == 3)
    return ends_bar | (bass_sounds & (bass_moves | np.roll(ends_bar, -1)))


def _find_fermata_slots(notes: Notes, times: IntArray) -> BoolArray:
    """Return a mask of the slots under a fermata, except slot 0 where the fermata begins."""
    fermatas = notes[notes.fermata]
    latest = np.searchsorted(fermatas.onset, times, side="right") - 1
    mask: BoolArray = times < np.append(fermatas.end, 0)[latest]
    mask[:, 0] &= ~np.isin(times[:, 0], fermatas.onset)
    return mask
